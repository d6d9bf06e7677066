DTYPES: tuple[str, ...]
GENOTYPES: int
MISSING_GENOTYPE: int
