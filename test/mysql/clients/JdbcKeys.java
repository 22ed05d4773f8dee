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

  /** The argument is a JDBC URL. */
  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      generatedKeys(connection, "one", 1);
      generatedKeys(connection, "batch", BATCH);
      if (connection.getMetaData().getDatabaseProductVersion().contains("MariaDB")) {
        returning(connection);
      }
    }
  }
}
