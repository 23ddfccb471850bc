"""Whatever is sent on the frames socket, in whatever order."""

import json
import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.faults.limits import socket_to
from seesay.ipc.links import PushedImage
from seesay_client.messages import MAX_T_S
from seesay_models.picture import resize
from tests.media import jpeg, man_in_car, street
from tests.stand_ins import gateway

IMAGES = [jpeg(resize(street(), 64, 36)), jpeg(resize(man_in_car(), 33, 57)), jpeg(resize(street(), 1, 1))]
VALUES = st.recursive(st.none() | st.booleans() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3)
WRONG_TIMES = VALUES.filter(lambda t_s: not (isinstance(t_s, float) and 0 <= t_s <= MAX_T_S))
SENT = st.lists(
    st.one_of(
        st.tuples(st.just("image"), st.sampled_from(IMAGES)),
        st.tuples(st.just("image"), st.sampled_from(IMAGES[:2])),
        st.tuples(
            st.just("time"), (st.floats(0, 5) | st.floats(0, MAX_T_S)).map(lambda t_s: {"type": "frame", "t_s": t_s})
        ),
        st.tuples(st.just("bad_image"), st.binary(max_size=20)),
        st.tuples(
            st.just("bad_message"),
            st.text(max_size=9) | VALUES.map(json.dumps) | WRONG_TIMES.map(lambda t_s: {"type": "frame", "t_s": t_s}),
        ),
    ),
    max_size=20,
)


def answers_to(service, name, sent):
    with socket_to(service, f"streams/{name}/frames") as socket:
        for _, message in [*sent, ("end", {"type": "end"})]:
            socket.send(json.dumps(message) if isinstance(message, dict) else message)
        answers = [json.loads(answer) for answer in socket]
        assert socket.close_code == 1000 and {answer["stream"] for answer in answers} <= {name}
    return answers


def count(kind, sent):
    return sum(name == kind for name, _ in sent)


def test_every_image_is_passed_on_in_order_on_a_clock_that_runs_forwards(tmp_path):
    with gateway(tmp_path) as site:

        @given(SENT)
        def check(sent):
            answers = answers_to(site, name := uuid.uuid4().hex, sent)
            orders = site.service.workers.working[0].orders
            passed_on = [one for one in orders if isinstance(one, PushedImage) and one.session.stream == name]
            assert [one.data for one in passed_on] == [message for kind, message in sent if "image" in kind]
            assert [one.t_s for one in passed_on] == sorted({one.t_s for one in passed_on})
            assert [one["code"] for one in answers if "code" in one] == ["bad_message"] * count("bad_message", sent)

        check()


@settings(max_examples=6)
@given(st.tuples(SENT, SENT, SENT).map(lambda parts: [*parts[0], ("image", IMAGES[0]), *parts[1], *parts[2]]))
def test_each_fault_gets_its_error_and_each_event_its_final(service, sent):
    answers = answers_to(service, uuid.uuid4().hex, sent)
    starts, finals, errors = (
        [one for one in answers if one["type"] == kind] for kind in ("event.start", "event.end", "error")
    )
    assert sorted(one["code"] for one in errors) == sorted(kind for kind, _ in sent if kind.startswith("bad"))
    assert sorted(one["event_id"] for one in starts) == sorted(one["event_id"] for one in finals)
    assert all(one["text"] and one["start_s"] <= one["end_s"] for one in finals)
    numbers = [one["seq"] for one in answers if "seq" in one]
    assert numbers == sorted(set(numbers)) and "Traceback" not in service.log.read_text()
