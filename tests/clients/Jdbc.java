import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Usage: java -cp postgresql.jar Jdbc.java URL PASSWORD */
public class Jdbc {
  static void same(Object got, Object expected) {
    if (!Objects.deepEquals(got, expected)) throw new AssertionError(got + " is not " + expected);
  }

  static List<String> column(ResultSet rows, String... names) throws SQLException {
    var values = new ArrayList<String>();
    while (rows.next()) {
      var parts = new ArrayList<String>();
      for (String name : names) parts.add(rows.getString(name));
      values.add(String.join(" ", parts));
    }
    return values;
  }

  static void values(Connection connection) throws SQLException {
    Object[] row = {
      1L, "é", new BigDecimal("-12345.678900"), 0.1, LocalDate.of(1969, 12, 31),
      OffsetDateTime.parse("2026-01-02T03:04:05.123456Z"), UUID.randomUUID(), new byte[] {0, -1}
    };
    var insert = connection.prepareStatement("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    for (long id = 1; id <= 8; id++) {
      for (int index = 0; index < row.length; index++) insert.setObject(index + 1, index == 0 ? id : row[index]);
      insert.addBatch();
    }
    same(insert.executeBatch(), new int[] {1, 1, 1, 1, 1, 1, 1, 1});
    // From the sixth run on, results are binary.
    var select = connection.prepareStatement("SELECT *, [1, NULL], INTERVAL '14 months 3 seconds' FROM t WHERE id = ?");
    for (int run = 0; run < 8; run++) {
      select.setInt(1, 1);
      var rows = select.executeQuery();
      same(rows.next(), true);
      for (int index = 0; index < row.length; index++) {
        same(row[index] instanceof byte[] ? rows.getBytes(index + 1) : rows.getObject(index + 1, row[index].getClass()), row[index]);
      }
      same(rows.getArray(9).getArray(), new Integer[] {1, null});
      same(rows.getObject(10).toString().startsWith("1 years 2 mons"), true);
      same(List.of(rows.getMetaData().getPrecision(3), rows.getMetaData().getScale(3)), List.of(20, 6));
      same(rows.getMetaData().getColumnTypeName(1), "int8");
    }
    var parameters = connection.prepareStatement("SELECT id FROM t WHERE day = ?").getParameterMetaData();
    same(parameters.getParameterTypeName(1), "date");
  }

  static void portals(Connection connection) throws SQLException {
    connection.setAutoCommit(false);
    var paged = connection.createStatement();
    paged.setFetchSize(100);
    var rows = paged.executeQuery("FROM range(1000)");
    long sum = 0;
    while (rows.next()) {
      sum += rows.getLong(1);
      if (sum == 1) same(column(connection.createStatement().executeQuery("SELECT 7 AS n"), "n"), List.of("7"));
    }
    same(sum, 499500L);
    paged.setMaxRows(3);
    same(column(paged.executeQuery("FROM range(1000)"), "range").size(), 3);
    var savepoint = connection.setSavepoint();
    same(connection.createStatement().executeUpdate("DELETE FROM t WHERE id > 2"), 6);
    connection.rollback(savepoint);
    same(column(connection.createStatement().executeQuery("SELECT count(*) AS n FROM t"), "n"), List.of("8"));
    connection.commit();
  }

  static void metadata(DatabaseMetaData about) throws SQLException {
    same(column(about.getSchemas(), "TABLE_SCHEM").contains("main"), true);
    same(column(about.getCatalogs(), "TABLE_CAT").size(), 1);
    same(column(about.getTables(null, "main", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE"), List.of("t TABLE", "v VIEW"));
    same(column(about.getColumns(null, "main", "v", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE"), List.of("id int8 19", "amount numeric 20"));
    same(column(about.getPrimaryKeys(null, "main", "t"), "COLUMN_NAME"), List.of("id"));
    same(column(about.getIndexInfo(null, "main", "t", false, true), "COLUMN_NAME"), List.of("id"));
    same(column(about.getImportedKeys(null, "main", "t"), "FK_NAME"), List.of());
    same(column(about.getTypeInfo(), "TYPE_NAME").contains("int8"), true);
  }

  public static void main(String[] arguments) throws SQLException {
    try (var connection = DriverManager.getConnection(arguments[0], "admin", arguments[1])) {
      same(connection.isValid(0), true);
      same(connection.getSchema(), "main");
      same(connection.getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
      connection.createStatement().execute(
          "CREATE TABLE t (id BIGINT PRIMARY KEY, s TEXT, amount DECIMAL(20, 6), x DOUBLE, day DATE, seen TIMESTAMPTZ, u UUID, b BLOB);"
              + "CREATE VIEW v AS SELECT id, amount FROM t");
      values(connection);
      metadata(connection.getMetaData());
      portals(connection);
    }
    System.out.println("done");
  }
}
