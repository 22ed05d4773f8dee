import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;

/** idgen from JDBC: name the generated columns, then read them from getGeneratedKeys(). */
public final class JdbcOrders {
  private JdbcOrders() {}

  /** Takes a JDBC URL. */
  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0])) {
      try (Statement create = connection.createStatement()) {
        create.execute("CREATE TABLE orders ("
            + "id bigint PRIMARY KEY DEFAULT idgen_snowflake(), "
            + "no bigint NOT NULL DEFAULT idgen_segment('order'), "
            + "ref uuid NOT NULL DEFAULT idgen_uuid(), "
            + "item text NOT NULL)");
      }

      String[] generated = {"id", "no", "ref"};
      try (PreparedStatement insert =
               connection.prepareStatement("INSERT INTO orders (item) VALUES (?)", generated)) {
        insert.setString(1, "tea");
        insert.executeUpdate();
        printKeys(insert, List.of("tea"));

        List<String> items = List.of("rice", "salt", "oil");
        for (String item : items) {
          insert.setString(1, item);
          insert.addBatch();
        }
        insert.executeBatch();
        printKeys(insert, items);
      }
    }
  }

  /** The keys come in the order of the batch. */
  private static void printKeys(Statement insert, List<String> items) throws SQLException {
    try (ResultSet keys = insert.getGeneratedKeys()) {
      for (String item : items) {
        keys.next();
        System.out.printf(
            "%s %d %d %s%n", item, keys.getLong("id"), keys.getLong("no"), keys.getObject("ref"));
      }
    }
  }
}
