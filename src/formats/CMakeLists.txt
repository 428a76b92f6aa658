freshet_layer(formats USES base storage
  LINKS Arrow::arrow_shared Parquet::parquet_shared simdjson::simdjson nlohmann_json::nlohmann_json re2::re2
        Snappy::snappy absl::crc32c ZLIB::ZLIB dep::zstd dep::isal dep::iconv)
# Every loaded byte passes through here.
if(NOT SANITIZE)
  target_compile_options(freshet_formats PRIVATE -O3)
endif()
