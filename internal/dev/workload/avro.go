package workload

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Avro writes records as an Avro converter would have, in Confluent's framing, and is the registry of their schemas.
// The zero value is ready.
type Avro struct {
	mu sync.Mutex
	// known has each schema by its text in Kafka Connect's JSON.
	known map[string]registered
	texts [][]byte
}

type registered struct {
	id     uint32
	schema *connectType
}

// Convert replaces the keys and values, which must be JSON with schemas.
func (a *Avro) Convert(records []*kgo.Record) error {
	for _, r := range records {
		key, keyErr := a.convert(r.Key)
		value, valueErr := a.convert(r.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return fmt.Errorf("converting a record of %s to Avro: %w", r.Topic, err)
		}
		r.Key, r.Value = key, value
	}
	return nil
}

func (a *Avro) convert(text []byte) ([]byte, error) {
	if text == nil {
		return nil, nil
	}
	schema, payload, ok := bytes.Cut(bytes.TrimPrefix(text, []byte(`{"schema":`)), []byte(`,"payload":`))
	if !ok {
		return nil, errors.New("it has no schema")
	}
	r, err := a.register(schema)
	if err != nil {
		return nil, err
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return r.schema.appendValue(binary.BigEndian.AppendUint32([]byte{0}, r.id), value)
}

func (a *Avro) register(text []byte) (registered, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r, ok := a.known[string(text)]
	if ok {
		return r, nil
	}
	if err := json.Unmarshal(text, &r.schema); err != nil {
		return r, err
	}
	converted, err := json.Marshal(r.schema.avro(map[string]bool{}))
	if err != nil {
		return r, err
	}
	if a.known == nil {
		a.known = map[string]registered{}
	}
	a.texts = append(a.texts, converted)
	r.id = uint32(len(a.texts))
	a.known[string(text)] = r
	return r, nil
}

// ApicurioPath is where the registry has Apicurio's API. Confluent's is at its root.
const ApicurioPath = "/apis/registry/v2"

// Registry answers what readers ask of a schema registry.
func (a *Avro) Registry() http.Handler {
	routes := http.NewServeMux()
	for path, reply := range map[string]func(schema []byte) any{
		"/schemas/ids/{id}":                             func(schema []byte) any { return map[string]string{"schema": string(schema)} },
		ApicurioPath + "/ids/globalIds/{id}":            func(schema []byte) any { return json.RawMessage(schema) },
		ApicurioPath + "/ids/globalIds/{id}/references": func([]byte) any { return []any{} },
	} {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			texts := a.texts
			a.mu.Unlock()
			id, err := strconv.Atoi(r.PathValue("id"))
			if err != nil || id < 1 || id > len(texts) {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply(texts[id-1])) // the reader notices a reply that is cut short
		})
	}
	return routes
}

// A connectType is a schema as JsonConverter writes it.
type connectType struct {
	Type, Name, Field string
	Optional          bool
	Version           int
	Default           any
	Parameters        map[string]string
	Fields            []*connectType
	Items             *connectType
}

var avroTypes = map[string]string{"int32": "int", "int64": "long", "string": "string", "bytes": "bytes", "struct": "record", "array": "array"}

// nullBranch is the place of null in an optional type's union. Avro wants a default's type first.
func (t *connectType) nullBranch() int64 {
	if t.Default != nil {
		return 1
	}
	return 0
}

// avro follows the AvroData class of Confluent's and Apicurio's converters. A record is defined where it first appears.
func (t *connectType) avro(defined map[string]bool) any {
	required := t.requiredAvro(defined)
	switch {
	case !t.Optional:
		return required
	case t.nullBranch() == 0:
		return []any{"null", required}
	}
	return []any{required, "null"}
}

func (t *connectType) requiredAvro(defined map[string]bool) any {
	if t.Type == "struct" && defined[t.Name] {
		return t.Name
	}
	node := map[string]any{"type": avroTypes[t.Type]}
	if t.Name != "" {
		node["connect.name"] = t.Name
	}
	if t.Version != 0 {
		node["connect.version"] = t.Version
	}
	if t.Parameters != nil {
		node["connect.parameters"] = t.Parameters
	}
	if t.Default != nil {
		node["connect.default"] = t.Default
	}
	if precision, ok := t.Parameters["connect.decimal.precision"]; ok {
		node["logicalType"], node["precision"], node["scale"] = "decimal", json.Number(precision), json.Number(t.Parameters["scale"])
	}
	switch t.Type {
	case "array":
		node["items"] = t.Items.avro(defined)
	case "struct":
		defined[t.Name] = true
		node["name"], node["fields"] = t.Name, t.avroFields(defined)
	}
	return node
}

func (t *connectType) avroFields(defined map[string]bool) (fields []any) {
	for _, f := range t.Fields {
		field := map[string]any{"name": f.Field, "type": f.avro(defined)}
		if f.Optional || f.Default != nil {
			field["default"] = f.Default
		}
		fields = append(fields, field)
	}
	return fields
}

func (t *connectType) appendValue(b []byte, value any) (_ []byte, err error) {
	if t.Optional {
		if value == nil {
			return binary.AppendVarint(b, t.nullBranch()), nil
		}
		b = binary.AppendVarint(b, 1-t.nullBranch())
	}
	switch v := value.(type) {
	case json.Number:
		n, err := v.Int64()
		return binary.AppendVarint(b, n), err
	case string:
		raw := []byte(v)
		if t.Type == "bytes" {
			raw, err = base64.StdEncoding.DecodeString(v)
		}
		return append(binary.AppendVarint(b, int64(len(raw))), raw...), err
	case map[string]any:
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			b, err = t.Fields[i].appendValue(b, v[t.Fields[i].Field])
		}
		return b, err
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			b, err = t.Items.appendValue(binary.AppendVarint(b, 1), v[i])
		}
		return append(b, 0), err
	}
	return nil, fmt.Errorf("%s is %v, which is no %s", t.Field, value, t.Type)
}
