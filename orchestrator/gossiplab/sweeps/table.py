"""results.csv: a row for each of a sweep's current points."""

import pandas as pd

from gossiplab.report.tables import to_csv
from gossiplab.stored.state import state_in
from gossiplab.sweeps.folder import SweepFolder, summary_of
from gossiplab_node.files import write_atomically


def write_table(sweep: SweepFolder) -> None:
    runs = sweep.runs()
    swept = dict.fromkeys(key for keys, _ in runs for key in keys)
    rows = []
    for keys, folder in runs:
        summary = summary_of(folder)
        figures = {key: value for key, value in summary.items() if not isinstance(value, dict | list)}
        figures.pop("format", None)
        rows.append(swept | {"folder": folder.path.name} | figures | {"status": state_in(summary)} | keys)
    # As objects, whole numbers stay whole in a column that has gaps.
    write_atomically(sweep.path / "results.csv", to_csv(pd.DataFrame(rows, dtype=object)))
