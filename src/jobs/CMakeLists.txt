freshet_layer(jobs USES base storage formats sql engine ledger connectors)
# At -Og, GCC fails on the inlining that xxHash demands.
if(SANITIZE)
  set_source_files_properties(replication/table_part.cc verify/row_hasher.cc
    PROPERTIES COMPILE_DEFINITIONS XXH_NO_INLINE_HINTS)
endif()
