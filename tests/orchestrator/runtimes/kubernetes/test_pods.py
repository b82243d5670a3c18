"""States that the one-machine cluster of tests/cluster does not produce."""

from gossiplab.runtimes.kubernetes.pods import ending, obstacle_in
from gossiplab.runtimes.runtime import KILLED, Exit


def test_a_pod_that_its_machine_turned_out_counts_as_killed_and_gives_the_reason():
    pod = {"metadata": {}, "status": {"phase": "Failed", "reason": "Evicted", "message": "low on disk"}}
    assert ending(pod) == (Exit(KILLED), "low on disk")


def test_a_slow_pull_after_a_late_volume_is_no_obstacle():
    def event(reason, second):
        about, when = {"kind": "Pod", "name": "p"}, f"2030-01-01T00:00:0{second}Z"
        return {"reason": reason, "message": "why", "involvedObject": about, "lastTimestamp": when}

    assert (
        obstacle_in([event("FailedAttachVolume", 2), event("Scheduled", 1)]) == "the Pod p cannot start: why"
    )
    assert obstacle_in([event("FailedAttachVolume", 2), event("Pulling", 2)]) is None
