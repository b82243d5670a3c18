import csv
import io

import numpy as np
import pandas as pd
import pytest

from gossiplab.report.tables import Table, to_csv, to_latex, to_text


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", " =a", "\tb", "\r=c"])
def test_no_text_becomes_a_formula(text):
    written = to_csv(pd.DataFrame({text: [text]}))
    assert list(csv.reader(io.StringIO(written, newline=""))) == [[f"'{text}"]] * 2


def test_numbers_and_ordinary_text_come_back_as_they_were():
    frame = pd.DataFrame({"name": ['a,"b"', "c\r=d"], "loss": [-0.1 - 0.2, 1e-30], "bytes": [2**40, np.nan]})
    written = to_csv(frame)
    assert f",{2**40}\r\n" in written
    back = pd.read_csv(io.StringIO(written, newline=""))
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_latex_holds_no_command_of_a_user():
    table = Table("t", pd.DataFrame({"a_b (%)": ["[x] \\input{f} & $\n#"], "c": ["1 ± 2"]}), notes=["d\n\\e"])
    assert to_latex(table).splitlines() == [
        r"% d \e",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b (\%) & c \\",
        r"\midrule",
        r"{[}x{]} \textbackslash{}input\{f\} \& \$ \# & 1 $\pm$ 2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_text_is_aligned_and_holds_no_control_codes():
    assert to_text(Table("t", pd.DataFrame({"a": ["b\x1b[0m"], "long": ["1"]}))) == "a      long\nb [0m     1"
