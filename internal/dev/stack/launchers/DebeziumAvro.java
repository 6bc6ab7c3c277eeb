import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecord;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.avro.AvroRowDataDeserializationSchema;
import org.apache.flink.formats.avro.AvroToRowDataConverters;
import org.apache.flink.formats.avro.RegistryAvroDeserializationSchema;
import org.apache.flink.formats.avro.SchemaCoder;
import org.apache.flink.formats.avro.typeutils.AvroSchemaConverter;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Stands in for the format debezium-avro-confluent, whose registry client isn't on Maven Central. Flink's own classes do the decoding. */
public class DebeziumAvro implements DeserializationFormatFactory {
    /** A schema's id is appended to this. */
    static final ConfigOption<String> SCHEMAS = ConfigOptions.key("schemas").stringType().noDefaultValue();

    public String factoryIdentifier() { return "debezium-avro"; }

    public Set<ConfigOption<?>> requiredOptions() { return Set.of(SCHEMAS); }

    public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }

    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(DynamicTableFactory.Context table, ReadableConfig options) {
        String schemas = options.get(SCHEMAS);
        return new DecodingFormat<>() {
            public ChangelogMode getChangelogMode() { return ChangelogMode.all(); }

            public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context source, DataType row) {
                return decoder(schemas, row, source.createTypeInformation(row));
            }
        };
    }

    static Decoder decoder(String schemas, DataType row, TypeInformation<RowData> produced) {
        RowType envelope = (RowType) DataTypes.ROW(
            DataTypes.FIELD("before", row.nullable()), DataTypes.FIELD("after", row.nullable()), DataTypes.FIELD("op", DataTypes.STRING())
        ).notNull().getLogicalType();
        var records = new RegistryAvroDeserializationSchema<>(GenericRecord.class, AvroSchemaConverter.convertToSchema(envelope), () -> new Registry(schemas));
        var envelopes = new AvroRowDataDeserializationSchema(records, AvroToRowDataConverters.createRowConverter(envelope), produced);
        return new Decoder(envelopes, row.getChildren().size());
    }

    /** Leaves out the row before an update, which an upsert sink would drop. */
    record Decoder(DeserializationSchema<RowData> envelopes, int columns) implements DeserializationSchema<RowData> {
        public void open(InitializationContext context) throws Exception { envelopes.open(context); }

        public RowData deserialize(byte[] message) throws IOException {
            if (message == null) {
                return null;
            }
            RowData envelope = envelopes.deserialize(message);
            RowKind kind = switch (envelope.getString(2).toString()) {
                case "d" -> RowKind.DELETE;
                case "u" -> RowKind.UPDATE_AFTER;
                default -> RowKind.INSERT;
            };
            RowData row = envelope.getRow(kind == RowKind.DELETE ? 0 : 1, columns);
            row.setRowKind(kind);
            return row;
        }

        public boolean isEndOfStream(RowData row) { return false; }

        public TypeInformation<RowData> getProducedType() { return envelopes.getProducedType(); }
    }

    /** Reads Confluent's framing, and fetches each schema once. */
    static class Registry implements SchemaCoder {
        final String schemas;
        final Map<Integer, Schema> known = new HashMap<>();

        Registry(String schemas) { this.schemas = schemas; }

        public Schema readSchema(InputStream message) throws IOException {
            DataInputStream frame = new DataInputStream(message);
            frame.readByte();
            int id = frame.readInt();
            if (!known.containsKey(id)) {
                try (InputStream text = new URL(schemas + id).openStream()) {
                    known.put(id, new Schema.Parser().parse(text));
                }
            }
            return known.get(id);
        }

        public void writeSchema(Schema schema, OutputStream message) { throw new UnsupportedOperationException("this format only reads"); }
    }
}
