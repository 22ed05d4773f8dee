// Inserts one row and a batch in each way, and prints each item with the key that it was given.
// The arguments are the server's port and the call of the table's generator.
import mysql from "mysql2/promise";
import { DataTypes, QueryTypes, Sequelize } from "sequelize";

const [port, call] = process.argv.slice(2);

// A snowflake does not fit a JavaScript number.
const bigNumbers = { supportBigNumbers: true, bigNumberStrings: true };
const url = `mysql://app@127.0.0.1:${port}/test`;
const sequelize = new Sequelize(url, { dialectOptions: bigNumbers, logging: false });

/**
 * Draws a key for each row in one statement.
 * @param {{id: string}[]} rows
 * @param {{transaction?: import("sequelize").Transaction}} options
 */
async function drawKeys(rows, { transaction }) {
  const keys = await sequelize.query(
    `SELECT ${call} AS id FROM JSON_TABLE(?, '$[*]' COLUMNS (n FOR ORDINALITY)) AS t`,
    { replacements: [JSON.stringify(rows.map(() => 0))], type: QueryTypes.SELECT, transaction },
  );
  rows.forEach((row, i) => (row.id = keys[i].id));
}

// Not autoIncrement: with that, bulkCreate counts up from whatever the server reports, even from 0.
const Order = sequelize.define(
  "order",
  { id: { type: DataTypes.BIGINT, primaryKey: true }, item: DataTypes.STRING },
  {
    timestamps: false,
    hooks: { beforeCreate: (row, options) => drawKeys([row], options), beforeBulkCreate: drawKeys },
  },
);

const orders = [
  await Order.create({ item: "one0" }),
  ...(await Order.bulkCreate([0, 1, 2].map((i) => ({ item: `batch${i}` })))),
];
orders.forEach((order) => console.log(order.item, order.id));
await sequelize.close();

const connection = await mysql.createConnection({ uri: url, ...bigNumbers });
for (const items of [["unchanged_one0"], ["unchanged_batch0", "unchanged_batch1"]]) {
  const [result] = await connection.query("INSERT INTO orders (item) VALUES ?", [
    items.map((item) => [item]),
  ]);
  items.forEach((item) => console.log(item, Number(result.insertId) ? result.insertId : "none"));
}
await connection.end();
