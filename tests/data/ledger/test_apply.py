import pandas as pd

from eqgen import read_table
from eqgen.data.ledger.apply import compute_table_fingerprint


def test_table_fingerprint_matches_the_digest_in_saved_equations():
    table = read_table(pd.DataFrame({"shape": ["round", "square"], "d": [300, 400], "V": [50.5, 70]}))
    assert compute_table_fingerprint(table) == "11d7fd917f9494e38566d619d6aac01185988b65c0a92490e1a71c3826baad70"
