import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.Statement;

/** URL TOKEN STATEMENT: creates a job by the statement, waits for its rows in shop.orders, and prints what it reads. */
public class JdbcClient {
  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0], "admin", arguments[1]);
        Statement statement = connection.createStatement()) {
      statement.execute(arguments[2]);
      while (!statement.executeQuery("SELECT 1 FROM shop.orders").next()) Thread.sleep(50);

      // From the fifth time on, the driver prepares it by name and takes binary results.
      PreparedStatement query =
          connection.prepareStatement("SELECT id, total, placed, customer FROM shop.orders WHERE id = ? AND total > ?");
      for (int i = 0; i < 7; i++) {
        query.setLong(1, 2);
        query.setBigDecimal(2, new BigDecimal("0.25"));
        ResultSet row = query.executeQuery();
        row.next();
        System.out.println(row.getLong(1) + " " + row.getBigDecimal(2) + " " + row.getTimestamp(3) + " " + row.getString(4));
      }

      connection.setAutoCommit(false);
      statement.setFetchSize(100);
      long sum = 0;
      for (ResultSet rows = statement.executeQuery("FROM range(1000)"); rows.next(); ) sum += rows.getLong(1);
      connection.commit();
      System.out.println("sum " + sum);

      for (ResultSet tables = connection.getMetaData().getTables(null, "shop", "%", new String[] {"TABLE"}); tables.next(); )
        System.out.println("table " + tables.getString("TABLE_NAME"));
      for (ResultSet columns = connection.getMetaData().getColumns(null, "shop", "orders", "%"); columns.next(); )
        System.out.println("column " + columns.getString("COLUMN_NAME") + " " + columns.getString("TYPE_NAME"));
    }
  }
}
