// What the form asks in order to create each kind of connection.

export const databaseKinds = ["POSTGRES", "MYSQL", "MSSQL", "ODBC"] as const;
export type ConnectionKind = "S3" | "KAFKA" | "KINESIS" | "SNOWFLAKE" | (typeof databaseKinds)[number];

export interface ConnectionField {
  option: string;
  label: string;
  /** A secret is given by reference, so that its value never passes through the browser. */
  type: "text" | "secret" | "list" | "flag";
  placeholder?: string;
  hint?: string;
  isRequired?: boolean;
  isWide?: boolean;
}

/** What may name a secret in each store. Few passwords pass for a variable's name in capitals. */
export const referencePatterns = { env: "[A-Z_][A-Z0-9_]*", secret: String.raw`[\w\/+=.@:\-]+` } as const;

const awsFields: readonly ConnectionField[] = [
  { option: "REGION", label: "Region", type: "text", placeholder: "us-east-1" },
  { option: "AWS_ROLE", label: "Role to assume", type: "text", placeholder: "arn:aws:iam::…" },
  { option: "ENDPOINT", label: "Endpoint", type: "text", hint: "Only for a server other than AWS." },
  {
    option: "AWS_ACCESS_KEY_ID",
    label: "Access key id",
    type: "secret",
    hint: "Without keys, the server's own AWS credentials are used.",
  },
  { option: "AWS_SECRET_ACCESS_KEY", label: "Secret access key", type: "secret" },
];

function signInFields(example: string): ConnectionField[] {
  return [
    { option: "USER_NAME", label: "User", type: "text" },
    {
      option: "CONNECTION_STRING",
      label: "Connection string",
      type: "text",
      placeholder: example,
      hint: "Leave the password out of it.",
      isRequired: true,
      isWide: true,
    },
    { option: "PASSWORD", label: "Password", type: "secret" },
  ];
}

export const connectionFields: Record<ConnectionKind, readonly ConnectionField[]> = {
  S3: awsFields,
  KINESIS: awsFields,
  KAFKA: [
    { option: "HOSTS", label: "Brokers", type: "list", placeholder: "one:9092, two:9092", isRequired: true },
    {
      option: "CONSUMER_PROPERTIES",
      label: "Consumer properties",
      type: "secret",
      hint: "For SASL and trust stores, as a Java consumer takes them.",
    },
    { option: "SSL", label: "Connect with TLS", type: "flag" },
  ],
  POSTGRES: signInFields("jdbc:postgresql://host:5432/database"),
  MYSQL: signInFields("jdbc:mysql://host:3306/database"),
  MSSQL: signInFields("jdbc:sqlserver://host:1433;databaseName=shop;encrypt=true"),
  ODBC: signInFields("Driver=/path/to/driver.so;Server=host;Database=shop"),
  SNOWFLAKE: [
    ...signInFields("jdbc:snowflake://account.snowflakecomputing.com/?db=DB&warehouse=WH"),
    { option: "PRIVATE_KEY", label: "Private key", type: "secret", hint: "In place of a password." },
  ],
};
