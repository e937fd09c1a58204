"""The 22 TPC-H queries over Parquet files."""
