package txlog

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
)

var lines = change.Origin{Schema: "erp", Table: "line"}

// values turns a script into a transaction topic's values. "(7" is the BEGIN of transaction 7, and "7:2)" its END, with two
// events for lines. A plain "7" is "(7 7:1)". The commit time is the ID, unless "@" gives another.
func values(script string) (all []string) {
	for word := range strings.FieldsSeq(script) {
		if !strings.ContainsAny(word, "()") {
			all = append(all, values("("+word+" "+word+":1)")...)
			continue
		}
		name, events, ends := strings.Cut(strings.Trim(word, "()"), ":")
		id, millis, dated := strings.Cut(name, "@")
		if !dated {
			millis = id
		}
		status, tables := "BEGIN", "null"
		if ends {
			status, tables = "END", `[{"data_collection":"erp.line","event_count":`+events+`}]`
		}
		if events == "0" {
			tables = "[]"
		}
		all = append(all, fmt.Sprintf(`{"status":%q,"id":"%s:%d","data_collections":%s,"ts_ms":%s}`, status, id, len(all), tables, millis))
	}
	return all
}

func show(end *End) string {
	text := fmt.Sprintf("%s:%d", end.ID, end.Count(lines))
	if !end.Restarted.IsZero() {
		text += "/restarted"
	}
	if end.Again {
		text += "/again"
	}
	return text
}

func feed(t *testing.T, s *sequence, values []string) (ends []*End) {
	decoder := debezium.NewDecoder(nil)
	for i, value := range values {
		record := &change.Record{Value: []byte(value), Time: time.Unix(int64(i+1), 0)}
		b, err := decoder.Boundary(t.Context(), record)
		require.NoError(t, err)
		if end := s.add(b, record); end != nil && !end.repeat {
			ends = append(ends, end)
		}
	}
	return ends
}

func TestRestarts(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"a suffix is repeated":                 {"1 2 3 2 3 4", "1:1 2:1 3:1 4:1"},
		"the counters are kept":                {"(1 1:5) (2 1:5) (2 2:3)", "1:5 2:3/restarted"},
		"the rest is renumbered":               {"1 (2 (1 1:0) (2 2:3) 3", "1:1 2:3/restarted 3:1"},
		"it is renumbered after its END":       {"(1 1:5) 2 (1 1:2) 2 3", "1:5 2:1 1:2/restarted/again 3:1"},
		"only the END was still to be sent":    {"(1 (1 1:0)", "1:0/restarted"},
		"a restored source uses its IDs again": {"1 2 2@9 3@10", "1:1 2:1 2:1/restarted 3:1"},
	} {
		var got []string
		for _, end := range feed(t, &sequence{}, values(c.script)) {
			got = append(got, show(end))
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

func TestPreviousSkipsRepeatsAndOtherTables(t *testing.T) {
	ends := feed(t, &sequence{}, values("1 2 (3 3:0) 1 4"))
	assert.Empty(t, ends[0].Previous(lines))
	assert.Equal(t, "2", ends[3].Previous(lines))
}

func TestAnEndIsNeverDatedAfterItsCommit(t *testing.T) {
	for id, exact := range map[string]bool{
		"771:25748200": true, "39ca6793-0516-11f2-9037-02fc00000001:77": true, "file=mysql-bin.000003,pos=10": true, "0-1-9": true,
		"0a001b00c3040000": false, "10.27.1219": false, "00000025:00000d08:0025": false,
	} {
		const format = `{"status":%q,"id":%q,"ts_ms":%d}`
		end := feed(t, &sequence{}, []string{fmt.Sprintf(format, "BEGIN", id, 1), fmt.Sprintf(format, "END", id, 7)})[0]
		assert.Equal(t, exact, end.Exact, id)
		assert.Equal(t, map[bool]int64{true: 7000, false: 1000}[exact], end.Time, id)
	}
}

func TestCountFindsATableByItsOwnNameOrItsTopics(t *testing.T) {
	end := End{Tables: []Table{
		{Name: "PROD.APP.ORDER_LINE", Events: 1}, {Name: "PROD.OLD.LINE", Events: 2}, {Name: "PROD.APP.LINE", Events: 3},
		{Name: "PROD.APP.A$B", Events: 4}, {Name: "PROD.APP.C#Ż", Events: 5}, {Name: "PROD.APP.A_B", Events: 6},
	}}
	for name, want := range map[string]int64{
		"APP.LINE": 3, "OLD.LINE": 2, "PP.LINE": 0, "APP.INE": 0, "APP.A$B": 4, "APP.A_B": 6, "APP.C__": 5, "APP.L_NE": 0, ".ORDER_LINE": 1,
	} {
		schema, table, _ := strings.Cut(name, ".")
		assert.Equal(t, want, end.Count(change.Origin{Schema: schema, Table: table}), name)
	}
}

func TestATableNamedTransactionIsNoTransactionTopic(t *testing.T) {
	topics := []string{"ifs.erp.line", "ifs.erp.transaction", "ifs.transaction", "ms.db.dbo.line", "ms.transaction", "a.b.erp.line", "a.b.transaction"}
	assert.Equal(t, []string{"ifs.erp.line", "ifs.erp.transaction", "ms.db.dbo.line", "a.b.erp.line"}, DataTopics(kafka.Config{}, topics))
	assert.Equal(t, []string{"line"}, DataTopics(kafka.Config{TransactionTopic: "ends"}, []string{"ends", "line"}))

	is := func(topic, value string) bool {
		record := &change.Record{Location: change.Location{Topic: topic}, Value: []byte(value)}
		return IsTopic(t.Context(), kafka.Config{}, debezium.NewDecoder(nil), record)
	}
	assert.True(t, is("ifs.transaction", values("1")[0]))
	assert.False(t, is("ifs.transaction", `{"op":"c","after":{"id":1}}`))
	assert.False(t, is("everything", values("1")[0]), "a topic to which rows are routed too")
}

func TestGenerationsKeepTheLatestAndNoMoreThanTwiceThat(t *testing.T) {
	var g generations[string, int]
	for i := range 1000 {
		g.put(strconv.Itoa(i), i, 1, 30)
		_, found := g.get(strconv.Itoa(max(i-30, 0)))
		require.True(t, found, i)
		require.LessOrEqual(t, len(g.newer)+len(g.older), 60)
	}
}

func BenchmarkTransaction(b *testing.B) {
	var records []change.Record
	for i := range 300_000 {
		for _, value := range values(strconv.Itoa(i)) {
			records = append(records, change.Record{Value: []byte(value)})
		}
	}
	r := &Reader{decoder: debezium.NewDecoder(nil)}
	for i := 0; b.Loop(); i = (i + 2) % len(records) {
		for j := range 2 {
			if _, err := r.decode(b.Context(), &records[i+j]); err != nil {
				b.Fatal(err)
			}
		}
	}
}
