"""The infinite plane, on HashLife or on a dense region, whichever is faster."""
