package bridge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/settings"
)

func configOf(t *testing.T, text string) *bridge.Config {
	var config bridge.Config
	require.NoError(t, settings.DecodeYAML("test.yaml", []byte(text), &config))
	return &config
}

func TestMatchingEntriesCombineAlikeForATopicAndForACommand(t *testing.T) {
	b, err := bridge.New(*configOf(t, `
tables:
  "*": {sla: 1h, history: true, exclude: ["rowkey?"], columns: {amount: string, qty: long}}
  "EMP_*": {sla: 5m, exclude: [salary], columns: {AMOUNT: double}}
  ifs.EMP_TAB: {name: staff, history: false, exclude: [pin]}
groups: {hr: {tables: [emp_pay, other]}}`), bridge.Options{})
	require.NoError(t, err)
	resolve := func(source, name string) *bridge.Table {
		followed, err := b.TableOf("erp.ifs."+source, change.Origin{Schema: "ifs", Table: source})
		require.NoError(t, err)
		named, err := b.TableNamed(name)
		require.NoError(t, err)
		named.Schema = followed.Schema
		require.True(t, followed.Same(named), "%+v\n%+v", followed, named)
		return followed
	}
	staff := resolve("EMP_TAB", "staff")
	require.Equal(t, []any{5 * time.Minute, false, []string{"pin", "salary", "rowkey?"}}, []any{staff.SLA, staff.History, staff.Options.Exclude})
	_, entry := b.Config.EntryNamed("staff")
	require.Equal(t, map[string]string{"AMOUNT": "double", "qty": "long"}, entry.Columns)
	require.Equal(t, []string{"salary", "rowkey?"}, resolve("EMP_NEW", "emp_new").Options.Exclude)
	parts := resolve("PARTS", "parts")
	require.Equal(t, []any{time.Hour, true, []string{"rowkey?"}}, []any{parts.SLA, parts.History, parts.Options.Exclude})
	require.Equal(t, time.Minute, resolve("OTHER", "other").Interval, "a group has the pace of a member that only a pattern names")
}

func TestPatternsThatCannotWorkAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`tables: {"hr.*": {exclude: [pin]}}`:                                       "leave out the schema",
		`tables: {"emp_*": {name: staff}}`:                                         "for one table",
		`tables: {"*": {exclude: [id]}, emp: {key: [ID]}}`:                         "tables.emp, with the settings of *: column ID is in the key",
		`{tables: {"*_log": {lane: on-read}}, groups: {g: {tables: ["order_*"]}}}`: "can't be in the lane on-read",
	} {
		require.ErrorContains(t, configOf(t, text).Validate(false), want)
	}
	b, err := bridge.New(*configOf(t, `tables: {"a_*": {history: true}, "*_log": {lane: bronze-only}}`), bridge.Options{})
	require.NoError(t, err)
	_, err = b.TableOf("", change.Origin{Table: "a_log"})
	require.ErrorAs(t, err, new(change.Stop), "only this table shows that the two contradict each other")
	other, err := b.TableNamed("b_log")
	require.NoError(t, err)
	require.Equal(t, lanes.BronzeOnly, other.Lane)
}

func TestAGroupIsTheSameUnlessAPossibleMemberChanges(t *testing.T) {
	const group = "groups: {g: {tables: [head, 'line_*']}}\n"
	for text, same := range map[string]bool{
		group + `tables: {other: {exclude: [pin]}, "x_*": {sla: 1h}}`:     true,
		"groups: {g: {tables: [head, 'line_*'], cuts: [{name: close}]}}":  true,
		group + `tables: {line_later: {exclude: [pin]}}`:                  false,
		group + `tables: {"*_note": {exclude: [pin]}}`:                    false,
		group + `defaults: {history: true}`:                               false,
		"groups: {g: {tables: [head, 'line_*'], allow_incomplete: true}}": false,
		"groups: {g: {tables: [head]}}":                                   false,
	} {
		require.Equal(t, same, configOf(t, group).SameGroup(configOf(t, text), "g"), text)
	}
}

func TestAMistypedKeyDoesNotEndAnExclusion(t *testing.T) {
	before, followed := configOf(t, `tables: {emp_pay: {exclude: [salary]}}`), map[string]change.Origin{"erp.ifs.EMP_PAY": {Schema: "ifs", Table: "EMP_PAY"}}
	require.ErrorContains(t, configOf(t, `tables: {"epm_*": {exclude: ["SALARY?"]}}`).CheckExclusions(before, followed), "ifs.EMP_PAY would no longer exclude")
	for _, meant := range []string{`tables: {"emp_*": {exclude: [salary]}}`, `tables: {}`, `tables: {"later_*": {exclude: [pin]}}`} {
		require.NoError(t, configOf(t, meant).CheckExclusions(before, followed), meant)
	}
}

func TestAPatternAppliesToATableWhoseEntryNamesAnotherTopic(t *testing.T) {
	config := configOf(t, `tables: {"emp$*": {exclude: [salary]}, erp.ifs.EMP_PAY: {exclude: [pin]}}`)
	_, entry := config.EntryOf("erp.ifs.EMP_PAY", change.Origin{Schema: "ifs", Table: "EMP$PAY"})
	require.Equal(t, bridge.TableConfig{Exclude: []string{"pin", "salary"}}, entry)
}
