import pytest

from gossiplab.runs.session import Placement
from gossiplab.runtimes.kubernetes.cluster import Cluster
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically

EARLIER = {"runtime": "kubernetes", "workers": 5, "cluster": {"image": "old", "claim": "mine", "shelf": "1"}}


def test_a_cluster_run_goes_on_with_its_choices_unless_others_are_given():
    assert Placement().over(EARLIER) == Placement("kubernetes", 5, cluster=Cluster("old", claim="mine"))
    assert Placement(workers=2, cluster=Cluster("new", claim="")).over(EARLIER) == Placement(
        "kubernetes", 2, cluster=Cluster("new", claim="")
    )


def test_no_choice_carries_over_between_a_cluster_and_a_machine():
    assert Placement("local").over(EARLIER) == Placement("local")
    assert Placement("kubernetes").over({"runtime": "local", "workers": 2}) == Placement("kubernetes")


def test_checkpoints_on_a_claim_are_not_given_up_in_silence(tmp_path):
    (folder := RunFolder(tmp_path)).update_summary(**EARLIER)
    Cluster().require_checkpoints(folder)
    write_atomically(folder.checkpoint(5) / "manifest.json", "")
    Cluster(claim="mine").require_checkpoints(folder)
    with pytest.raises(InputError, match="on the volume claim `mine`"):
        Cluster().require_checkpoints(folder)
    folder.checkpoint_file(5, 0).touch()  # the run has since gone on without the claim
    Cluster().require_checkpoints(folder)
