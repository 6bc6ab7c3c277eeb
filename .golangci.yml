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
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        catalogs:
          files: ["${config-path}/catalogs/**"]
          deny:
            - { pkg: lakegate/bridge, desc: catalogs is the bottom layer }
            - { pkg: lakegate/exporters, desc: catalogs is the bottom layer }
            - { pkg: lakegate/gateway, desc: catalogs is the bottom layer }
        bridge:
          files: ["${config-path}/bridge/**"]
          deny:
            - { pkg: lakegate/exporters, desc: the three parts meet only in cmd }
            - { pkg: lakegate/gateway, desc: the three parts meet only in cmd }
        exporters:
          files: ["${config-path}/exporters/**"]
          deny:
            - { pkg: lakegate/bridge, desc: the three parts meet only in cmd }
            - { pkg: lakegate/gateway, desc: the three parts meet only in cmd }
        gateway:
          files: ["${config-path}/gateway/**"]
          deny:
            - { pkg: lakegate/bridge, desc: the three parts meet only in cmd }
            - { pkg: lakegate/exporters, desc: the three parts meet only in cmd }
        product:
          files: ["!$test", "!${config-path}/deploy/**", "!**/*test/*.go"]
          deny:
            - { pkg: lakegate/deploy, desc: deploy is for tests and is no part of the binary }
            - { pkg: "log$", desc: use log/slog }
        wiring:
          files: ["${config-path}/{bridge,catalogs,exporters,gateway}/**"]
          deny:
            - { pkg: lakegate/cmd, desc: each part is usable without the program }

        # A part's root wires its packages together, so none of them needs it.
        roots:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/*/**", "${config-path}/gateway/*/**"]
          deny:
            - { pkg: "lakegate/bridge$", desc: take what is needed as an argument }
            - { pkg: "lakegate/gateway$", desc: take what is needed as an argument }

        # The bridge: decode, reduce, write, commit. Only the root knows both ends.
        rules:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/change/**"]
          deny:
            - { pkg: lakegate/, desc: the rules do no I/O and build on nothing }
            - { pkg: os, desc: the rules do no I/O and build on nothing }
            - { pkg: net, desc: the rules do no I/O and build on nothing }
            - { pkg: database/sql, desc: the rules do no I/O and build on nothing }
            - { pkg: io/fs, desc: the rules do no I/O and build on nothing }
            - { pkg: log/slog, desc: the rules do no I/O and build on nothing }
        decode:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{kafka,files,debezium}/**"]
          list-mode: lax
          allow: [lakegate/bridge/change, lakegate/bridge/debezium]
          deny:
            - { pkg: lakegate/bridge/, desc: sources and decoding know no writer }
            - { pkg: lakegate/catalogs/lake, desc: sources and decoding know no writer }
        reduce:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/pump/**"]
          list-mode: lax
          allow: [lakegate/bridge/change, lakegate/bridge/debezium, "lakegate/bridge/lag$"]
          deny:
            - { pkg: lakegate/bridge/, desc: the pump is given its source and its writer }
            - { pkg: lakegate/catalogs/lake, desc: the pump is given its source and its writer }
        write:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{tracka,bronze,silver,history,keyindex,columnar,latest,gold,staging}/**"]
          deny:
            - { pkg: lakegate/bridge/kafka, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/files, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/debezium, desc: a writer calls nothing upstream }
            - { pkg: lakegate/bridge/pump, desc: a writer calls nothing upstream }
        track-a:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/tracka/**"]
          deny:
            - { pkg: lakegate/bridge/bronze, desc: the tracks are independent }
            - { pkg: lakegate/bridge/silver, desc: the tracks are independent }
            - { pkg: lakegate/catalogs/lake, desc: the tracks are independent }
        bronze:
          files: ["!$test", "!**/*test/*.go", "${config-path}/bridge/{bronze,columnar,keyindex}/**"]
          deny:
            - { pkg: lakegate/bridge/silver, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/history, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/latest, desc: silver is a function of bronze }
            - { pkg: lakegate/bridge/tracka, desc: the tracks are independent }

        # The lake: what a table is, then reading, then writing, then rewriting.
        lake:
          files: ["!$test", "!**/*test/*.go", "${config-path}/catalogs/lake/*.go", "${config-path}/catalogs/lake/{rowsum,metafile}/**"]
          deny:
            - { pkg: lakegate/catalogs/lake/, desc: this is the lowest layer of the lake }
            - { pkg: lakegate/catalogs/connect, desc: this is the lowest layer of the lake }
        snapshot:
          files: ["!$test", "!**/*test/*.go", "${config-path}/catalogs/lake/{snapshot,retain}/**"]
          deny:
            - { pkg: lakegate/catalogs/lake/commit, desc: commits build on this layer }
            - { pkg: lakegate/catalogs/lake/compact, desc: commits build on this layer }
            - { pkg: lakegate/catalogs/connect, desc: commits build on this layer }
        commit:
          files: ["!$test", "!**/*test/*.go", "${config-path}/catalogs/lake/commit/**"]
          deny:
            - { pkg: lakegate/catalogs/lake/compact, desc: a commit knows no rewrite and no kind of catalog }
            - { pkg: lakegate/catalogs/connect, desc: a commit knows no rewrite and no kind of catalog }

        # The exporter: the format, its stores, what to copy, and sharing.
        delta:
          files: ["!$test", "!**/*test/*.go", "${config-path}/exporters/delta/**"]
          list-mode: lax
          allow: [lakegate/exporters/delta]
          deny:
            - { pkg: github.com/Azure, desc: the Delta format is the same in any store }
            - { pkg: lakegate/exporters/, desc: the Delta format is the same in any store }
            - { pkg: github.com/apache/iceberg-go, desc: publish translates from Iceberg }
            - { pkg: lakegate/catalogs/lake, desc: publish translates from Iceberg }
        steps:
          files: ["!$test", "${config-path}/exporters/{adls,layout,plan,datafile,rowdiff,autoloader,schedule,status}/**"]
          deny:
            - { pkg: lakegate/exporters/publish, desc: publish puts these steps together }
            - { pkg: lakegate/exporters/share, desc: share builds on these steps }
        exports-only-read:
          files: ["!$test", "!**/*test/*.go", "${config-path}/exporters/**"]
          deny:
            - { pkg: lakegate/catalogs/lake/commit, desc: an export never changes the lake }

        # The gateway: Trino's protocol, the spool, the queries that fill it, and the fronts that serve it.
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
