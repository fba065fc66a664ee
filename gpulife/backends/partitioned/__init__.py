"""The partitioned backend: row partitions with deep halos, one engine each."""
