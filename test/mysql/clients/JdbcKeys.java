import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Inserts one row and a batch in each way, and prints each item with the key that it was given. */
public final class JdbcKeys {
  private static final int BATCH = 3;

  private JdbcKeys() {}

  private static long select(Connection connection, String call) throws SQLException {
    try (Statement statement = connection.createStatement();
         ResultSet result = statement.executeQuery("SELECT " + call)) {
      result.next();
      return result.getLong(1);
    }
  }

  /** The pattern of MyBatis-Plus's IKeyGenerator and of MyBatis's selectKey order="BEFORE". */
  private static void keysFirst(Connection connection, String name, long... keys)
      throws SQLException {
    try (PreparedStatement insert =
             connection.prepareStatement("INSERT INTO orders (id, item) VALUES (?, ?)")) {
      for (int i = 0; i < keys.length; i++) {
        insert.setLong(1, keys[i]);
        insert.setString(2, name + i);
        insert.addBatch();
        System.out.println(name + i + " " + keys[i]);
      }
      insert.executeBatch();
    }
  }

  /** What an application that was written for AUTO_INCREMENT does, with NULL as the key. */
  private static void generatedKeys(Connection connection, String name, int count)
      throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement(
             "INSERT INTO orders (id, item) VALUES (NULL, ?)", Statement.RETURN_GENERATED_KEYS)) {
      for (int i = 0; i < count; i++) {
        insert.setString(1, name + i);
        insert.addBatch();
      }
      insert.executeBatch();
      try (ResultSet keys = insert.getGeneratedKeys()) {
        for (int i = 0; i < count; i++) {
          System.out.println(name + i + " " + (keys.next() ? keys.getString(1) : "none"));
        }
      }
    }
  }

  private static void returning(Connection connection) throws SQLException {
    try (
        Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery(
            "INSERT INTO orders (item) VALUES ('returning0'), ('returning1') RETURNING item, id")) {
      while (rows.next()) {
        System.out.println(rows.getString(1) + " " + rows.getLong(2));
      }
    }
  }

  /** The arguments are a JDBC URL and the call of the table's generator. */
  public static void main(String[] arguments) throws SQLException {
    String call = arguments[1];
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      long[] keys = new long[BATCH];
      boolean isTag = call.startsWith("idgen_segment");
      long first = isTag ? select(connection, "idgen_segment_reserve('order', " + BATCH + ")") : 0;
      for (int i = 0; i < BATCH; i++) {
        keys[i] = isTag ? first + i : select(connection, call);
      }
      keysFirst(connection, "one", select(connection, call));
      keysFirst(connection, "batch", keys);
      generatedKeys(connection, "unchanged_one", 1);
      generatedKeys(connection, "unchanged_batch", BATCH);
      if (connection.getMetaData().getDatabaseProductVersion().contains("MariaDB")) {
        returning(connection);
      }
    }
  }
}
