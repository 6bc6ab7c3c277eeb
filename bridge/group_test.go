package bridge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/runner/lanes"
)

type groups = map[string]bridge.GroupConfig

func TestGroupsThatCannotWorkAreRefused(t *testing.T) {
	onRead := map[string]bridge.TableConfig{"IFS.ORDER_LINE": {Policy: bridge.Policy{Lane: lanes.OnRead}}}
	for want, config := range map[string]bridge.Config{
		"groups.Orders: a group's name is":   {Groups: groups{"Orders": {Tables: []string{"a"}}}},
		"it lists 0 tables":                  {Groups: groups{"orders": {}}},
		"without a schema":                   {Groups: groups{"orders": {Tables: []string{"ifs.order_head"}}}},
		`"fast" is not a lane`:               {Groups: groups{"orders": {Tables: []string{"a"}, Lane: "fast"}}},
		"can't meet an sla":                  {Groups: groups{"orders": {Tables: []string{"a"}, SLA: time.Second, Interval: time.Minute}}},
		"can't be in the lane on-read":       {Groups: groups{"orders": {Tables: []string{"order_*"}}}, Tables: onRead},
		`groups.b has "ORDER_LINE", which`:   {Groups: groups{"a": {Tables: []string{"order_*"}}, "b": {Tables: []string{"ORDER_LINE"}}}},
		`groups.b has "*_line", which can b`: {Groups: groups{"a": {Tables: []string{"order_*"}}, "b": {Tables: []string{"*_line"}}}},
	} {
		require.ErrorContains(t, config.ValidateGroups(), want)
	}
	apart := bridge.Config{Groups: groups{"a": {Tables: []string{"order_*", "x*1"}, Lane: lanes.Fleet}, "b": {Tables: []string{"orders", "x*2"}}}, Tables: onRead}
	require.NoError(t, apart.ValidateGroups())
}

func TestMembersTakeThePaceOfTheMostUrgentAndKeepTheirTracks(t *testing.T) {
	config := bridge.Config{
		Groups: groups{"orders": {Tables: []string{"order_*", "tax$line", "renamed"}}},
		Tables: map[string]bridge.TableConfig{
			"IFS.ORDER_HEAD": {Policy: bridge.Policy{SLA: 5 * time.Second}},
			"order_log":      {Policy: bridge.Policy{Lane: lanes.BronzeOnly}},
			"IFS.OLD$NAME":   {Name: "renamed"},
			"order_apart":    {Name: "apart"},
		},
	}
	for table, tracks := range map[string][]string{"order_head": {"a", "b"}, "order_line": {"a", "b"}, "order_log": {"bronze"}} {
		placed := config.Placement(table, true)
		require.Equal(t, []any{lanes.Hot, time.Second, tracks}, []any{placed.Lane, placed.Interval, placed.Tracks}, table)
	}
	require.Equal(t, lanes.Fleet, config.Placement("apart", true).Lane)
	for topic, group := range map[string]string{
		"erp.IFS.ORDER_LINE": "orders", "erp.IFS.TAX_LINE": "orders", "erp.IFS.OLD_NAME": "orders", "erp.IFS.ORDER_APART": "", "erp.transaction": "",
	} {
		require.Equal(t, group, config.GroupOfTopic(topic), topic)
	}
}
