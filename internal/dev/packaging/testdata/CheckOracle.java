import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.config.Configuration;
import io.debezium.config.Field;
import io.debezium.connector.oracle.OracleConnectorConfig;
import io.debezium.ddl.parser.oracle.generated.PlSqlLexer;
import io.debezium.ddl.parser.oracle.generated.PlSqlParser;
import io.debezium.storage.kafka.history.KafkaSchemaHistory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.antlr.v4.runtime.BaseErrorListener;
import org.antlr.v4.runtime.CharStreams;
import org.antlr.v4.runtime.CommonTokenStream;
import org.antlr.v4.runtime.RecognitionException;
import org.antlr.v4.runtime.Recognizer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.connect.json.JsonConverterConfig;
import org.apache.kafka.connect.runtime.SourceConnectorConfig;
import org.apache.kafka.connect.runtime.TopicCreationConfig;

/** Reads connector configs and SQL scripts by name, as JSON, and writes the problems of each. It connects to nothing. */
public class CheckOracle {
    public static class Input {
        public Map<String, Map<String, String>> configs;
        public Map<String, String> scripts;
    }

    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        Input input = json.readValue(System.in, Input.class);
        Map<String, List<String>> problems = new HashMap<>();
        for (var config : input.configs.entrySet()) {
            problems.put(config.getKey(), new ConfigCheck(config.getValue()).run());
        }
        input.scripts.forEach((name, sql) -> problems.put(name, syntaxErrors(sql)));
        System.out.println(json.writeValueAsString(problems));
    }

    /** Each key goes to the class that reads it at run time. Connect itself ignores a key that none reads. */
    static class ConfigCheck {
        final Map<String, String> config;
        final Set<String> unread;
        final List<String> problems = new ArrayList<>();

        ConfigCheck(Map<String, String> config) {
            this.config = config;
            unread = new TreeSet<>(config.keySet());
        }

        List<String> run() throws Exception {
            check(OracleConnectorConfig.ALL_FIELDS);
            // Every connector reads this one, though Oracle's doesn't list it.
            check(Field.setOf(OracleConnectorConfig.EVENT_CONVERTING_FAILURE_HANDLING_MODE));
            check(KafkaSchemaHistory.ALL_FIELDS);
            check("", SourceConnectorConfig.configDef());
            check("key.converter.", JsonConverterConfig.configDef());
            check("value.converter.", JsonConverterConfig.configDef());
            check("producer.override.", ProducerConfig.configDef());
            check("topic.creation.default.", TopicCreationConfig.defaultGroupConfigDef());
            readTopicSettings("default");
            String group = config.get("topic.creation.groups");
            check("topic.creation." + group + ".", TopicCreationConfig.configDef(group, (short) 1, 1));
            readTopicSettings(group);
            unread.forEach(key -> problems.add(key + ": unknown key"));
            return problems;
        }

        void readTopicSettings(String group) throws Exception {
            for (var constant : TopicConfig.class.getFields()) {
                if (constant.getName().endsWith("_CONFIG")) {
                    unread.remove("topic.creation." + group + "." + constant.get(null));
                }
            }
        }

        void check(Field.Set fields) {
            unread.removeAll(fields.allFieldNames());
            Configuration.from(config).validate(fields, (field, value, problem) -> problems.add(field.name() + ": " + problem));
        }

        /** Only the keys that are set are checked, since the worker supplies the others. */
        void check(String prefix, ConfigDef definition) {
            Map<String, String> part = new HashMap<>();
            for (String name : definition.names()) {
                if (config.containsKey(prefix + name)) {
                    unread.remove(prefix + name);
                    part.put(name, config.get(prefix + name));
                }
            }
            definition.validateAll(part).forEach((name, value) -> {
                if (part.containsKey(name)) {
                    value.errorMessages().forEach(problem -> problems.add(prefix + name + ": " + problem));
                }
            });
        }
    }

    static List<String> syntaxErrors(String sql) {
        List<String> errors = new ArrayList<>();
        PlSqlParser parser = new PlSqlParser(new CommonTokenStream(new PlSqlLexer(CharStreams.fromString(sql.toUpperCase(Locale.ROOT)))));
        parser.removeErrorListeners();
        parser.addErrorListener(new BaseErrorListener() {
            @Override
            public void syntaxError(Recognizer<?, ?> recognizer, Object symbol, int line, int column, String message, RecognitionException e) {
                errors.add("line %d: %.200s".formatted(line, message));
            }
        });
        parser.sql_script();
        return errors;
    }
}
