freshet_layer(server USES base formats sql engine ledger connectors jobs session
  LINKS dep::crypto dep::ssl dep::duckdb nlohmann_json::nlohmann_json re2::re2)
