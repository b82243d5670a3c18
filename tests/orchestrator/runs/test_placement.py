from gossiplab.runs.placement import Placement

EARLIER = {"runtime": "kubernetes", "workers": 5, "cluster": {"image": "old", "claim": "mine", "shelf": "1"}}


def test_a_cluster_run_goes_on_with_its_choices_unless_others_are_given():
    same = Placement(options={"image": None}).continuing(EARLIER)
    assert same == Placement("kubernetes", 5, options={"image": "old", "claim": "mine"})
    others = {"image": "new", "claim": ""}
    assert Placement(workers=2, options=others).continuing(EARLIER) == Placement(
        "kubernetes", 2, options=others
    )


def test_no_choice_carries_over_between_a_cluster_and_a_machine():
    assert Placement("local").continuing(EARLIER) == Placement("local")
    assert Placement("kubernetes").continuing({"runtime": "local", "workers": 2}) == Placement("kubernetes")
