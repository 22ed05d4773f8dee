import java.io.Serializable;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import javax.persistence.Entity;
import javax.persistence.GeneratedValue;
import javax.persistence.Id;
import javax.persistence.Table;
import org.hibernate.HibernateException;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.annotations.GenericGenerator;
import org.hibernate.cfg.Configuration;
import org.hibernate.engine.SessionImplementor;
import org.hibernate.id.IdentifierGenerator;

/** Saves one row and a batch, and prints each item with the key that Hibernate gave it. */
public final class HibernateKeys {
  private static String call;

  private HibernateKeys() {}

  /** Draws the key before the insert, which also lets Hibernate send a batch. */
  public static final class Idgen implements IdentifierGenerator {
    @Override
    public Serializable generate(SessionImplementor session, Object entity) {
      try (Statement statement = session.connection().createStatement();
           ResultSet result = statement.executeQuery("SELECT " + call)) {
        result.next();
        return result.getLong(1);
      } catch (SQLException e) {
        throw new HibernateException(e);
      }
    }
  }

  /** A row of the table. */
  @Entity
  @Table(name = "orders")
  public static class Order {
    @Id
    @GeneratedValue(generator = "idgen")
    @GenericGenerator(name = "idgen", strategy = "HibernateKeys$Idgen")
    Long id;

    String item;
  }

  private static void save(Session session, String name, int count) {
    session.beginTransaction();
    for (int i = 0; i < count; i++) {
      Order order = new Order();
      order.item = name + i;
      session.save(order);
      System.out.println(order.item + " " + order.id);
    }
    session.getTransaction().commit();
  }

  /** The arguments are a JDBC URL and the call of the table's generator. */
  public static void main(String[] arguments) {
    call = arguments[1];
    SessionFactory factory =
        new Configuration()
            .addAnnotatedClass(Order.class)
            .setProperty("hibernate.connection.url", arguments[0])
            .setProperty("hibernate.dialect", "org.hibernate.dialect.MySQL5InnoDBDialect")
            .setProperty("hibernate.jdbc.batch_size", "10")
            .buildSessionFactory();
    Session session = factory.openSession();
    save(session, "one", 1);
    save(session, "batch", 3);
    session.close();
    factory.close();
  }
}
