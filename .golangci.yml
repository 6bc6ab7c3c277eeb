version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        # The folders, from the top: cmd, internal/app, the three parts, then catalogs, the table engine and the helpers.
        product:
          files: ["!$test", "!**/*test/*.go", "!${config-path}/internal/dev/**"]
          deny:
            - { pkg: lakegate/internal/dev, desc: the test rigs are no part of the binary }
            - { pkg: "log$", desc: use log/slog }
        app:
          files: ["${config-path}/internal/**"]
          deny:
            - { pkg: lakegate/cmd, desc: cmd is only flags and wiring }
        parts:
          files: ["!$test", "!**/*test/*.go", "${config-path}/{bridge,catalogs,exporters,gateway}/**"]
          deny:
            - { pkg: lakegate/internal/app, desc: monitoring imports the pipeline and never the reverse }
            - { pkg: lakegate/cmd, desc: each part is usable without the program }
        bridge:
          files: ["${config-path}/bridge/**"]
          deny:
            - { pkg: lakegate/exporters, desc: the three parts meet only in internal/app }
            - { pkg: lakegate/gateway, desc: the three parts meet only in internal/app }
        exporters:
          files: ["${config-path}/exporters/**"]
          deny:
            - { pkg: lakegate/bridge, desc: the three parts meet only in internal/app }
            - { pkg: lakegate/gateway, desc: the three parts meet only in internal/app }
        gateway:
          files: ["${config-path}/gateway/**"]
          deny:
            - { pkg: lakegate/bridge, desc: the three parts meet only in internal/app }
            - { pkg: lakegate/exporters, desc: the three parts meet only in internal/app }
        base:
          files: ["!$test", "!**/*test/*.go", "${config-path}/{catalogs,internal}/**", "!${config-path}/internal/{app,dev}/**"]
          deny:
            - { pkg: lakegate/bridge, desc: the parts build on this layer }
            - { pkg: lakegate/exporters, desc: the parts build on this layer }
            - { pkg: lakegate/gateway, desc: the parts build on this layer }
            - { pkg: lakegate/internal/app, desc: the parts build on this layer }

        # The bridge: decode, reduce, write, commit. Its root opens the layers, and runner and admin drive them.
        root:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/*.go"]
          deny:
            - { pkg: lakegate/bridge/admin, desc: the root is config and opening }
            - { pkg: lakegate/bridge/layers, desc: the root is config and opening }
            - { pkg: lakegate/bridge/datadir, desc: the root is config and opening }
            - { pkg: lakegate/bridge/repair, desc: the root is config and opening }
            - { pkg: "lakegate/bridge/runner$", desc: the root is config and opening }
        below-root:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/*/**", "!${config-path}/bridge/{admin,asof,autorepair,compare,layers,load,repair,runner,trim}/*.go"]
          deny:
            - { pkg: "lakegate/bridge$", desc: take what is needed as an argument }
            - { pkg: lakegate/bridge/admin, desc: take what is needed as an argument }
            - { pkg: lakegate/bridge/layers, desc: take what is needed as an argument }
            - { pkg: "lakegate/bridge/runner$", desc: take what is needed as an argument }
        drivers:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{admin,asof,autorepair,compare,layers,load,repair,runner,trim}/*.go"]
          deny:
            - { pkg: lakegate/bridge/admin, desc: runner and admin meet only in the data folder }
            - { pkg: "lakegate/bridge/runner$", desc: runner and admin meet only in the data folder }
        rules:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{change,whole}/**"]
          list-mode: lax
          allow: [lakegate/bridge/change]
          deny:
            - { pkg: lakegate/, desc: the rules do no I/O and build on nothing }
            - { pkg: os, desc: the rules do no I/O and build on nothing }
            - { pkg: net, desc: the rules do no I/O and build on nothing }
            - { pkg: database/sql, desc: the rules do no I/O and build on nothing }
            - { pkg: io/fs, desc: the rules do no I/O and build on nothing }
            - { pkg: log/slog, desc: the rules do no I/O and build on nothing }
        decode:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{kafka,txlog,files,source,debezium,progress,datadir}/**"]
          list-mode: lax
          allow: [lakegate/bridge/change, lakegate/bridge/debezium, lakegate/bridge/kafka, lakegate/bridge/source/connectors]
          deny:
            - { pkg: lakegate/bridge/, desc: this layer knows no writer }
            - { pkg: lakegate/internal/iceberg, desc: this layer knows no writer }
        reduce:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/runner/pump/**"]
          list-mode: lax
          allow: [lakegate/bridge/change, lakegate/bridge/debezium, lakegate/bridge/progress, lakegate/bridge/txlog, lakegate/bridge/whole]
          deny:
            - { pkg: lakegate/bridge/, desc: the pump is given its source and its writer }
            - { pkg: lakegate/internal/iceberg, desc: the pump is given its source and its writer }
        write:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{tracka,bronze,silver,history,trinomerge,gold}/**"]
          deny:
            - { pkg: lakegate/bridge/kafka, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/files, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/debezium, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/runner, desc: a writer calls nothing upstream }
        track-a:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/tracka/**"]
          deny:
            - { pkg: lakegate/bridge/bronze, desc: the tracks are independent }
            - { pkg: lakegate/bridge/silver, desc: the tracks are independent }
            - { pkg: lakegate/internal/iceberg, desc: the tracks are independent }
        bronze:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/bronze/**"]
          deny:
            - { pkg: lakegate/bridge/silver, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/history, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/trinomerge, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/tracka, desc: the tracks are independent }

        # The table engine: what a table is, then reading, then writing, then compaction.
        lake:
          files: ["!$test", "!**/*test/*.go", "${config-path}/internal/iceberg/{lake,rowsum,smallfiles}/**"]
          deny:
            - { pkg: lakegate/internal/iceberg, desc: this is the lowest layer of the engine }
            - { pkg: lakegate/catalogs, desc: this is the lowest layer of the engine }
        snapshot:
          files: ["!$test", "!**/*test/*.go", "${config-path}/internal/iceberg/{snapshot,retain,bounds,rewrite}/**"]
          deny:
            - { pkg: lakegate/internal/iceberg/commit, desc: commits build on this layer }
            - { pkg: lakegate/internal/iceberg/compact, desc: commits build on this layer }
            - { pkg: lakegate/internal/iceberg/catalog, desc: commits build on this layer }
            - { pkg: lakegate/catalogs, desc: commits build on this layer }
        commit:
          files: ["!$test", "!**/*test/*.go", "${config-path}/internal/iceberg/commit/**"]
          deny:
            - { pkg: lakegate/internal/iceberg/compact, desc: a commit knows no compaction and no kind of catalog }
            - { pkg: lakegate/internal/iceberg/catalog, desc: a commit knows no compaction and no kind of catalog }
            - { pkg: lakegate/catalogs, desc: a commit knows no compaction and no kind of catalog }

        # The exporter: the format, its stores, what to copy, and sharing.
        delta:
          files: ["!$test", "!**/*test/*.go", "${config-path}/exporters/delta/**"]
          list-mode: lax
          allow: [lakegate/exporters/delta]
          deny:
            - { pkg: github.com/Azure, desc: the Delta format is the same in any store }
            - { pkg: lakegate/exporters/, desc: the Delta format is the same in any store }
            - { pkg: github.com/apache/iceberg-go, desc: publish translates from Iceberg }
            - { pkg: lakegate/internal/iceberg, desc: publish translates from Iceberg }
        steps:
          files: ["!$test", "${config-path}/exporters/{adls,layout,plan,rowindex,datafile,changefeed,autoloader,cutrecord,schedule,status}/**"]
          deny:
            - { pkg: lakegate/exporters/publish, desc: publish puts these steps together }
            - { pkg: lakegate/exporters/share, desc: share builds on these steps }
        exports-only-read:
          files: ["!$test", "!**/*test/*.go", "${config-path}/exporters/**"]
          deny:
            - { pkg: lakegate/internal/iceberg/commit, desc: an export changes no row of the lake }

        # The gateway: Trino's protocol, the spool, the queries that fill it, and the fronts that serve it.
        gateway-root:
          files: ["!$test", "!**/*test/*.go", "${config-path}/gateway/*/**"]
          deny:
            - { pkg: "lakegate/gateway$", desc: take what is needed as an argument }
        protocol:
          files: ["!$test", "!**/*test/*.go", "${config-path}/gateway/{trino,clusters,encode,spool}/**"]
          deny:
            - { pkg: lakegate/gateway/queries, desc: this is a lower layer }
            - { pkg: lakegate/gateway/statement, desc: this is a lower layer }
            - { pkg: lakegate/gateway/pages, desc: this is a lower layer }
            - { pkg: lakegate/gateway/ui, desc: this is a lower layer }
        trino:
          files: ["!$test", "!**/*test/*.go", "${config-path}/gateway/trino/**"]
          deny:
            - { pkg: lakegate/gateway/spool, desc: the protocol is usable alone }
            - { pkg: lakegate/gateway/encode, desc: the protocol is usable alone }
            - { pkg: lakegate/gateway/clusters, desc: the protocol is usable alone }
            - { pkg: lakegate/gateway/access, desc: the protocol is usable alone }
        queries:
          files: ["!$test", "!**/*test/*.go", "${config-path}/gateway/queries/**"]
          deny:
            - { pkg: lakegate/gateway/statement, desc: a query is the same for every front }
            - { pkg: lakegate/gateway/pages, desc: a query is the same for every front }
            - { pkg: lakegate/gateway/ui, desc: a query is the same for every front }
            - { pkg: github.com/gin-gonic/gin, desc: HTTP belongs to the fronts }
        fronts:
          files: ["!$test", "!**/*test/*.go", "${config-path}/gateway/{statement,pages}/**"]
          deny:
            - { pkg: lakegate/gateway/statement, desc: the fronts are independent }
            - { pkg: lakegate/gateway/pages, desc: the fronts are independent }
            - { pkg: lakegate/gateway/ui, desc: the fronts are independent }
            - { pkg: lakegate/gateway/spool, desc: a front reads a result through its query }
    errorlint:
      errorf: false # an error may be quoted on purpose, to keep its kind from the caller
    gocritic:
      disable-all: true
      enabled-checks: [initClause] # a statement with an effect has a line of its own
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks:
        - all
        - -QF1* # matters of taste
        - -ST1003 # names follow the protocols that they come from
        - -ST1005 # errors that users read end in a remedy, written as a sentence
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
