package settings

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

const (
	maxDepth    = 32
	maxValues   = 200_000 // counted after aliases are followed
	maxProblems = 20

	nullTag, stringTag = "!!null", "!!str"
	commaRemedy        = "Within braces a comma ends a value: quote one that holds a comma"
)

// preparer copies a YAML tree for the library to decode. It adds what the library has no option for: ${ENV:NAME},
// paths relative to the file, a lone value as a list, and errors that name the key and never the value.
type preparer struct {
	file          string
	values, depth int
	problems      []error
}

// field is the Go value that a node will be decoded into.
type field struct {
	key    string // such as tables.orders_tab.sla
	typ    reflect.Type
	isPath bool
}

func (p *preparer) failf(n *yaml.Node, f field, format string, args ...any) {
	if len(p.problems) < maxProblems {
		where := strings.TrimSuffix(fmt.Sprintf("%s:%d: %s", p.file, n.Line, f.key), ": ")
		p.problems = append(p.problems, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
	}
}

func (p *preparer) prepare(n *yaml.Node, f field) *yaml.Node {
	p.values++
	p.depth++
	defer func() { p.depth-- }()
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if f.typ.Kind() == reflect.Pointer {
		f.typ = f.typ.Elem()
	}
	switch kind := f.typ.Kind(); {
	case p.values > maxValues || p.depth > maxDepth:
		if len(p.problems) == 0 {
			p.failf(n, f, "aliases expand to more than %d values or %d levels", maxValues, maxDepth)
		}
	case n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{stringTag, "!!int", "!!float", "!!bool"}, n.ShortTag()):
		p.failf(n, f, "YAML tags are not supported: quote a value that begins with !")
	case n.ShortTag() == nullTag && n.Anchor != "":
		p.failf(n, f, "this anchor has no value: quote a value that begins with &")
	case n.ShortTag() == nullTag:
	case kind == reflect.Slice:
		return p.list(n, f)
	case kind == reflect.Struct || kind == reflect.Map:
		return p.mapping(n, f)
	default:
		return p.scalar(n, f)
	}
	return n
}

func (p *preparer) list(n *yaml.Node, f field) *yaml.Node {
	list, items := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line}, n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	for i, item := range items {
		element := field{fmt.Sprintf("%s[%d]", f.key, i), f.typ.Elem(), f.isPath}
		if item.ShortTag() == nullTag { // the library would drop it silently
			p.failf(item, element, "this item is empty: remove it, or quote a value that is meant to be null")
		}
		list.Content = append(list.Content, p.prepare(item, element))
	}
	return list
}

func (p *preparer) mapping(n *yaml.Node, f field) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Line: n.Line}
	if n.Kind != yaml.MappingNode {
		p.failf(n, f, "expected lines of the form `key: value`")
		return mapping
	}
	// In {password: a,b} YAML reads b as a key, though it is more likely the rest of the password.
	inBraces, afterUnquoted, fields := n.Style&yaml.FlowStyle != 0, false, fieldsOf(f.typ)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		child, known := fields[key.Value]
		if f.typ.Kind() == reflect.Map {
			child, known = field{typ: f.typ.Elem(), isPath: f.isPath}, true
		}
		child.key = strings.TrimPrefix(f.key+"."+key.Value, ".")
		switch isNull := value.ShortTag() == nullTag; {
		case afterUnquoted && isNull && value.Value == "":
			p.failf(key, f, "a comma is followed by no `key: value`. %s", commaRemedy)
		case key.ShortTag() == "!!merge":
			mapping.Content = append(mapping.Content, key, p.prepare(value, f))
		case !known:
			p.unknownKey(key, f, slices.Sorted(maps.Keys(fields)), inBraces && key != n.Content[0])
		case isNull && f.typ.Kind() == reflect.Struct: // left out, so that the field keeps its default
			p.prepare(value, child)
		default:
			mapping.Content = append(mapping.Content, p.scalar(key, field{key: f.key, typ: reflect.TypeFor[string]()}), p.prepare(value, child))
		}
		afterUnquoted = afterUnquoted || inBraces && value.Kind == yaml.ScalarNode && value.Style == 0 && value.Value != ""
	}
	return mapping
}

// fieldsOf returns a struct's fields by their keys, and none for another type.
func fieldsOf(t reflect.Type) map[string]field {
	fields := map[string]field{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for declared := range t.Fields() {
		switch name, options, _ := strings.Cut(declared.Tag.Get("yaml"), ","); {
		case options == "inline":
			maps.Copy(fields, fieldsOf(declared.Type))
		case name != "" && name != "-":
			fields[name] = field{typ: declared.Type, isPath: declared.Tag.Get("config") == "path"}
		}
	}
	return fields
}

var keyWord = regexp.MustCompile(`^[\pL\pN_.-]*`)

// unknownKey names a key only as far as it can't be part of a value, which may be a secret.
func (p *preparer) unknownKey(key *yaml.Node, f field, known []string, afterComma bool) {
	// A forgotten space or colon, as in `password:secret` or `password=secret`, puts the value in the key.
	shown := keyWord.FindString(key.Value)
	nearest := Nearest(shown, known)
	if afterComma && distance(strings.ToLower(shown), nearest) > max(2, len(nearest)/3) {
		p.failf(key, f, "an unknown key follows a comma. %s. The keys are %s", commaRemedy, strings.Join(known, ", "))
		return
	}
	p.failf(key, f, "unknown key %.60q; the nearest known key is %q", shown, nearest)
}

// scalar tags a value by the type of its field, not by its looks: a password of 007 stays "007".
func (p *preparer) scalar(n *yaml.Node, f field) *yaml.Node {
	if n.Kind != yaml.ScalarNode {
		p.failf(n, f, "expected a single value, not a list or keys")
		return n
	}
	text, err := Expand(n.Value)
	if f.isPath && text != "" && !filepath.IsAbs(text) {
		text = filepath.Join(filepath.Dir(p.file), text)
	}
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: text, Line: n.Line}
	if err == nil {
		err = setTag(scalar, reflect.New(f.typ))
	}
	if err != nil {
		p.failf(n, f, "%v", err)
	}
	return scalar
}

// setTag decodes the scalar on trial, since the library's own error would quote it.
func setTag(scalar *yaml.Node, target reflect.Value) error {
	if reader, ok := target.Interface().(encoding.TextUnmarshaler); ok {
		return reader.UnmarshalText([]byte(scalar.Value))
	}
	var expected string
	switch value := target.Elem(); {
	case value.Type() == reflect.TypeFor[time.Duration]():
		span, err := ParseDuration(scalar.Value)
		scalar.Value = span.String()
		return err
	case value.Kind() == reflect.Bool:
		scalar.Tag, expected = "", "true or false"
	case value.CanInt() || value.CanUint():
		scalar.Tag, expected = "", fmt.Sprintf("a whole number that fits in %d bits", value.Type().Bits())
	case value.CanFloat():
		scalar.Tag, expected = "", "a number, such as 10 or 0.5"
	default:
		return nil
	}
	// The library would ignore an empty text, and cut 1.5 down to 1.
	var looks any
	err := errors.Join(scalar.Decode(&looks), scalar.Decode(target.Interface()))
	if _, fraction := looks.(float64); err != nil || looks == nil || fraction && !target.Elem().CanFloat() {
		return errors.New("expected " + expected)
	}
	return nil
}
