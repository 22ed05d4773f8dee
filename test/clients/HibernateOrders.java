import java.util.HashSet;
import java.util.Set;
import javax.persistence.Entity;
import javax.persistence.GeneratedValue;
import javax.persistence.GenerationType;
import javax.persistence.Id;
import javax.persistence.SequenceGenerator;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.hibernate.dialect.PostgreSQLDialect;

/**
 * HibernateOrders URL MODE [PROPERTY VALUE]...
 *
 * <p>Saves rows from two applications in turn and prints their keys. MODE is hbm2ddl's.
 */
public final class HibernateOrders {
  private HibernateOrders() {}

  /** The database fills in the key. */
  @Entity(name = "by_identity")
  public static class ByIdentity {
    @Id @GeneratedValue(strategy = GenerationType.IDENTITY) Long id;
  }

  /** Hibernate calls nextval, and takes each value for a block of 50 keys. */
  @Entity(name = "by_sequence")
  public static class BySequence {
    @Id
    @GeneratedValue(strategy = GenerationType.SEQUENCE, generator = "pooled")
    @SequenceGenerator(name = "pooled", sequenceName = "by_sequence_id_seq", allocationSize = 50)
    Long id;
  }

  /** Do not do this: the blocks of two snowflakes overlap. */
  public static class SnowflakeDialect extends PostgreSQLDialect {
    @Override
    public String getSequenceNextValString(String sequence) {
      return "select idgen_snowflake()";
    }
  }

  private static SessionFactory connect(String[] arguments) {
    Configuration configuration = new Configuration();
    configuration.addAnnotatedClass(ByIdentity.class).addAnnotatedClass(BySequence.class);
    configuration.setProperty("hibernate.connection.url", arguments[0]);
    configuration.setProperty("hibernate.hbm2ddl.auto", arguments[1]);
    configuration.setProperty("hibernate.dialect", PostgreSQLDialect.class.getName());
    configuration.setProperty("hibernate.id.new_generator_mappings", "true");
    for (int i = 2; i < arguments.length; i += 2) {
      configuration.setProperty(arguments[i], arguments[i + 1]);
    }
    return configuration.buildSessionFactory();
  }

  public static void main(String[] arguments) {
    SessionFactory[] applications = {connect(arguments), connect(arguments)};
    Set<Object> pooled = new HashSet<>();
    for (int i = 0; i < 240; i++) {
      Session session = applications[i % 2].openSession();
      session.beginTransaction();
      System.out.println("by_identity " + session.save(new ByIdentity()));
      Object key = session.save(new BySequence());
      if (!pooled.add(key)) {
        throw new IllegalStateException("key " + key + " was repeated");
      }
      System.out.println("by_sequence " + key);
      session.getTransaction().commit();
      session.close();
    }
  }
}
