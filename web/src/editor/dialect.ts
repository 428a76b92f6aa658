// The words of Freshet's SQL, for highlighting and completion.
import { SQLDialect } from "@codemirror/lang-sql";
import { tagHighlighter, tags } from "@lezer/highlight";

const keywords = `add all alter and anti as asc asof at before beginning between by cascade case cast check checks cluster
  column comment commit compute connection connections copy crawl create cross current database databases day days
  definition delete desc describe diagnose distinct drop else end every except exclude exists expect expectation
  explain fail files filter foreign fresh from full group having hour hours hudi iceberg if ilike in inner insert
  intersect interval into is job jobs join kafka key kinesis lateral left let like limit matched materialized merge
  minute minutes mssql mysql not odbc of offset on optimize or order outer over partition partitioned pause pivot
  postgres primary qualify rebuild recorded recursive references refresh reject rejects rename replace replay
  replication resume resync right rows run runs s3 second seconds seek select semi set show snowflake stale summarize
  sync table tables then to undo union unique unnest unpivot update using vacuum values verify view views violation warn
  when where window with within true false null`;

/** The options that are written most. docs/options.md has them all. */
const options = `aws_access_key_id aws_role aws_secret_access_key bucket column_transformations commit_interval compression
  compute_cluster connection_string consumer_properties content_type date_pattern deduplicate_with
  delete_files_after_load end_at endpoint exclude_columns file_format file_pattern hosts keep_raw_rejects key_columns
  location map_columns_by_name max_reject_percent on_cast_error on_existing_rows on_file_change password prefix
  private_key replication_mode replication_target run_interval start_from storage_connection storage_location stream
  table_data_retention table_include_list topic user_name watermark_column`;

const types =
  "array bigint binary boolean date decimal double float int map string struct time timestamp timestamptz uuid";

export const commonFunctions = `abs any_value approx_count_distinct arg_max arg_min array_distinct array_join avg ceil
  coalesce collect_set concat contains count count_if date_diff date_trunc element_at env epoch first floor
  format_datetime from_unixtime greatest json_path json_to_record lag last lead least length list list_transform lower
  max md5 median min now nullif parse_datetime quantile_cont rank regex regex_named_groups regexp_extract regexp_matches
  regexp_replace round row_number run_end_time run_start_time secret sha256 split starts_with stddev strftime string_agg
  strptime substring sum time_bucket time_filter to_unix_epoch_seconds trim try_cast typeof upper url_parser`.split(
  /\s+/,
);

const oneLine = (words: string): string => words.replace(/\s+/g, " ");

export const dialect = SQLDialect.define({
  keywords: oneLine(keywords),
  builtin: oneLine(options),
  types,
  doubleDollarQuotedStrings: true,
  specialVar: "$",
});

/** syntax.css has the colours of these classes. */
export const highlighter = tagHighlighter([
  { tag: [tags.keyword, tags.bool, tags.null], class: "sql-keyword" },
  { tag: [tags.typeName, tags.standard(tags.name), tags.special(tags.name)], class: "sql-option" },
  { tag: tags.string, class: "sql-text" },
  { tag: tags.special(tags.string), class: "sql-name" },
  { tag: tags.number, class: "sql-number" },
  { tag: tags.comment, class: "sql-comment" },
]);
