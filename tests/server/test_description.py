"""Requests are generated from the OpenAPI description, and responses are validated against it."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator

from tests.server.harness import PLAIN_TEXT, TIMED_CSV, synthesize_wav

TEXT = st.text(st.characters(), max_size=12)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
SETTINGS = settings(max_examples=20, suppress_health_check=list(HealthCheck))
TIMED_FORMATS = ("vtt", "eaf", "textgrid")


class Api:
    def __init__(self, description):
        self.description = description
        self.schemas = description["components"]["schemas"]
        parameters = description["paths"]["/predict"]["post"]["parameters"]
        [schema] = (p["schema"] for p in parameters if p["name"] == "format")
        self.formats = schema["anyOf"][0]["items"]["enum"]
        self.requests, self.turns = (
            from_schema(self.add_components(self.schemas[name]))
            for name in ("PredictRequest", "LiveTurn")
        )

    def add_components(self, schema):
        return schema | {"components": self.description["components"]}

    def create_validator(self, name):
        return Draft202012Validator(self.add_components(self.schemas[name]))

    def check_response(self, response):
        """The status, the media type and the body must be as described, which a 500 is not."""
        operation = self.description["paths"][response.url.path][response.request.method.lower()]
        assert str(response.status_code) in operation["responses"], response.text
        media_type = response.headers["Content-Type"].partition(";")[0]
        content = operation["responses"][str(response.status_code)]["content"][media_type]
        if media_type == "application/json":
            Draft202012Validator(self.add_components(content["schema"])).validate(response.json())


@pytest.fixture(scope="module")
def api(server):
    return Api(server.http.get("/openapi.json").json())


@st.composite
def mutate_json(draw, value):
    """Return `value` with one part replaced, removed or added."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 5)) == 5:
        return draw(ANY_JSON)
    mutated = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    match draw(st.sampled_from(["mutate", "mutate", "remove", "add"])):
        case "mutate":
            mutated[key] = draw(mutate_json(value[key]))
        case "add" if isinstance(value, dict):
            mutated[draw(TEXT)] = draw(ANY_JSON)
        case _:
            del mutated[key]
    return mutated


def constrain_turn(turn):
    """Meet the documented rules that a schema cannot state: a known language, one kind of time."""
    turn["content" if "role" in turn and "text" not in turn else "text"] = "That is good news."
    if isinstance(turn.get("start"), str) or isinstance(turn.get("end"), str):
        turn["start"] = turn["end"] = None


def constrain_request(request):
    """Meet those rules, with unique ids and the text modality, and return the number of turns."""
    if request.get("modalities"):
        request["modalities"] = ["text"]
    turn_count = 0
    for number, dialogue in enumerate(request.get("conversations", [request]), 1):
        if "id" in dialogue:
            dialogue["id"] = number
        for turn in dialogue.get("turns") or dialogue["messages"]:
            constrain_turn(turn)
            turn_count += 1
    return turn_count


@SETTINGS
@given(data=st.data())
def test_valid_request_is_accepted(server, api, data):
    request = data.draw(api.requests)
    turn_count = constrain_request(request)
    format = data.draw(st.sampled_from([f for f in api.formats if f not in TIMED_FORMATS]))
    for name in {"json", format}:
        response = server.http.post(
            "/predict", params={"format": name}, content=json.dumps(request)
        )
        assert response.status_code == 200, response.text
        api.check_response(response)
        if name == "json":
            assert [bool(row["emotion"]) for row in response.json()["rows"]] == [True] * turn_count


@SETTINGS
@given(data=st.data())
def test_invalid_request_is_refused_and_none_returns_500(server, api, data):
    original = data.draw(api.requests)
    for request in (original, data.draw(mutate_json(original))):
        params = {"format": data.draw(st.sampled_from(api.formats))}
        response = server.http.post("/predict", params=params, content=json.dumps(request))
        api.check_response(response)
        if not api.create_validator("PredictRequest").is_valid(request):
            assert response.status_code == 422


@SETTINGS
@given(data=st.data())
def test_mutated_upload_never_returns_500(server, api, data):
    samples = [TIMED_CSV, PLAIN_TEXT, synthesize_wav(0.1)[:40], b"PK\3\4", b'[{"text": 1}]']
    original = data.draw(st.sampled_from(samples))
    offset = data.draw(st.integers(0, len(original)))
    content = original[:offset] + data.draw(st.binary(max_size=4)) + original[offset:]
    name = data.draw(st.text(max_size=8)) + data.draw(
        st.sampled_from(["", ".csv", ".json", ".xlsx", ".vtt", ".wav", "/..", "x" * 300])
    )
    values = st.sampled_from(["1", "true", "text", "audio", "text=speaker", "x=", ""]) | st.text()
    names = st.sampled_from(sorted(api.schemas["Upload"]["properties"]))
    fields = data.draw(st.dictionaries(names, values, max_size=2))
    parts = [("file", (name, content))]
    parts += [(key, (data.draw(st.sampled_from([None, None, "a"])), fields[key])) for key in fields]
    params = {"format": data.draw(st.sampled_from([*api.formats, "pdf"]))}
    api.check_response(server.http.post("/predict/file", params=params, files=parts))


@settings(SETTINGS, max_examples=15)
@given(data=st.data())
def test_live_responses_match_description(server, api, data):
    valid = data.draw(api.turns) | {"text": "", "audio": None}
    constrain_turn(valid)
    with server.connect_live() as socket:
        socket.send(json.dumps(valid))
        api.create_validator("Row").validate(json.loads(socket.recv(60)))
        socket.send(json.dumps(data.draw(mutate_json(valid))))
        response = json.loads(socket.recv(60))
        api.create_validator("ErrorResponse" if "error" in response else "Row").validate(response)


def test_every_response_field_is_described(server, api):
    response = server.upload_file("call.csv", TIMED_CSV, explain="true", sentences="true")
    assert response.json()["rows"][1].keys() == api.schemas["Row"]["properties"].keys()
    others = [
        *map(server.http.get, ["/health", "/about"]),
        server.http.post("/parse", content="Hi"),
    ]
    for described in (response, *others):
        assert described.status_code == 200
        api.check_response(described)


def test_token_is_described_only_where_required(api, restricted):
    paths = restricted.http.get("/openapi.json").json()["paths"]
    assert paths["/predict"]["post"]["security"] == [{"token": []}]
    assert paths["/health"]["get"]["security"] == []
    assert "security" not in api.description["paths"]["/predict"]["post"]


def test_cdn_documentation_pages_are_disabled(server):
    assert {server.http.get(path).status_code for path in ("/docs", "/redoc")} == {404}
