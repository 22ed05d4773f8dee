import javax.persistence.Entity;
import javax.persistence.GeneratedValue;
import javax.persistence.GenerationType;
import javax.persistence.Id;
import javax.persistence.Table;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/** Saves one row and a batch, and prints each item with the key that Hibernate gave it. */
public final class HibernateKeys {
  private HibernateKeys() {}

  /** A row of the table. */
  @Entity
  @Table(name = "orders")
  public static class Order {
    @Id @GeneratedValue(strategy = GenerationType.IDENTITY) Long id;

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

  /** The argument is a JDBC URL. */
  public static void main(String[] arguments) {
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
