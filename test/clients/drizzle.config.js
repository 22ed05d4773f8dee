export default {
  dialect: "postgresql",
  schema: "./drizzle_schema.js",
  dbCredentials: { url: process.env.DATABASE_URL },
  // Otherwise every push tries to drop idgen's views, which stay.
  tablesFilter: ["!idgen_*"],
};
