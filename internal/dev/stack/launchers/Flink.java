import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.functions.ScalarFunction;

/** Runs each SQL script whose path comes on standard input, on a mini cluster. A script's last statement is its job. */
public class Flink {
    /** Reads Debezium's decimals, which Flink's formats see as bytes. */
    public static class ToDecimal extends ScalarFunction {
        public @DataTypeHint("DECIMAL(38, 12)") BigDecimal eval(Integer scale, byte[] unscaled) {
            return unscaled == null ? null : new BigDecimal(new BigInteger(unscaled), scale);
        }
    }

    /** Reads Debezium's timestamps, which have no zone. */
    public static class ToTimestamp extends ScalarFunction {
        public @DataTypeHint(value = "TIMESTAMP(6)", bridgedTo = TimestampData.class) TimestampData eval(Long millis) {
            return millis == null ? null : TimestampData.fromEpochMillis(millis);
        }
    }

    public static void main(String[] args) {
        try (BufferedReader paths = new BufferedReader(new InputStreamReader(System.in))) {
            for (String path = paths.readLine(); path != null; path = paths.readLine()) {
                run(Files.readString(Path.of(path)));
            }
        } catch (Exception e) {
            Throwable cause = e;
            while (cause.getCause() != null) {
                System.err.println(cause);
                cause = cause.getCause();
            }
            cause.printStackTrace();
            System.exit(1); // the cluster's threads would keep the process alive
        }
    }

    static void run(String script) throws Exception {
        Properties file = new Properties();
        file.load(new FileReader("flink.properties"));
        Configuration config = new Configuration();
        file.forEach((key, value) -> config.setString((String) key, (String) value));
        TableEnvironment tables = TableEnvironment.create(config);
        tables.createTemporarySystemFunction("to_decimal", ToDecimal.class);
        tables.createTemporarySystemFunction("from_millis", ToTimestamp.class);

        TableResult result = null;
        for (String statement : script.split(";\n")) {
            result = tables.executeSql(statement);
        }
        JobClient job = result.getJobClient().orElseThrow();
        JobStatus status = job.getJobStatus().get();
        while (status == JobStatus.INITIALIZING || status == JobStatus.CREATED) {
            Thread.sleep(10);
            status = job.getJobStatus().get();
        }
        System.out.println("running");
        job.getJobExecutionResult().get();
        System.out.println("finished");
    }
}
