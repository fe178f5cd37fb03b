"""The providers, against real processes and HTTP servers on loopback, and their recordings."""

import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from harness.cluster import free_port, wait_until
from harness.gate import case, http_server, recording

ANSWER = {"sql": "SELECT 1"}
KEY = "test-key-0123456789"


def use_python(team, code):
    team.provider(type="command", argv=[sys.executable, "-c", f"import json, os, sys, time\n{code}"])


def use_chat(team, server, **settings):
    team.environment.setdefault("MODEL", KEY)
    team.write("prompt.txt", "Write SQL.\n")
    team.provider(**{"type": "openai", "url": server + "/v1//", "model": "m", "system_prompt_file": "prompt.txt",
                     "api_key_env": "MODEL", **settings})


def completion(content):
    return 200, {"choices": [{"message": {"content": content}}], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


def provider_error(team, *arguments):
    done = team.run(*arguments)
    assert (done.returncode, done.verdicts) == (1, {"one": "provider_error"})
    return done.stdout.splitlines()[0].removeprefix("provider_error: one: ")


def is_running(pid):
    stat = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return stat != "" and not stat.startswith("Z")


def test_a_command_gets_the_question_in_the_working_directory(team):
    team.cases(one=case(None, question='Où "$(x)"?\n'), unsure=case(None, disputed="never asked"))
    use_python(team, "open('asked', 'a').write(sys.stdin.read())\n"
               "print(json.dumps({'sql': 'SELECT 1', 'usage': {'input_tokens': 3, 'output_tokens': float('nan'),"
               " 'cost_usd': 0.25}}))")
    found = team.run("--repeats", "2").cases["one"]
    assert [found[key] for key in ("passed", "input_tokens", "output_tokens", "cost_usd")] == [True, 6, None, 0.5]
    assert found["latency_s"] > 0
    assert (team.folder / "asked").read_text() == "".join(
        json.dumps({"question": 'Où "$(x)"?\n', "attempt": attempt}) for attempt in (0, 1))


@pytest.mark.parametrize("code, detail", [
    ("pass", "the reply is empty"),
    ("print('SELECT 1')", "not valid JSON"),
    ("print('[' * 1000000)", "not valid JSON"),
    ("print(json.dumps({'sql': 'x' * 100001}))", "over the limit of 100000 characters"),
    ("while True: print('x' * 99999)", "over the limit of 10000000 bytes"),
    ("os.write(2, b'\\xff\\x1b[2J' + b'e' * 999999); sys.exit(3)", "status 3: \ufffd\\u001b[2J" + "e" * 495),
    ("os.abort()", "status 134"),
])
def test_a_command_that_fails(team, code, detail):
    use_python(team, code)
    error = provider_error(team)
    assert detail in error and len(error) < 600


def test_a_command_that_does_not_exist(team):
    team.provider(type="command", argv=["./nothing-here"])
    assert "cannot start ./nothing-here: No such file" in provider_error(team)


def test_a_command_that_ignores_a_long_question_and_leaves_a_child_behind(team):
    team.cases(one=case(None, question="x" * 500000))
    team.provider(type="command", argv=["sh", "-c", f"sleep 600 & echo $! > pid; echo '{json.dumps(ANSWER)}'"])
    assert team.run().verdicts == {"one": "correct"}
    wait_until(lambda: not is_running(int((team.folder / "pid").read_text())))


def test_a_hung_command_is_cut_off(team):
    team.provider(type="command", argv=["sleep", "600"])
    assert provider_error(team, "--provider-timeout", "0.2") == "the command timed out after 0.2 s"


def test_a_commands_error_shows_no_key_or_password(team):
    url = team.environment["COPILOT_GUARD_DATABASE_URL"].replace("@", ":hunter2@")
    team.environment = {"COPILOT_GUARD_DATABASE_URL": url, "SOME_API_KEY": KEY}
    use_python(team, "sys.exit('hunter2 ' + os.environ['SOME_API_KEY'])")
    assert provider_error(team) == "the command exited with status 1: [redacted] [redacted]"


def test_http_posts_the_question_and_its_key(team):
    team.environment["MODEL"] = KEY
    with http_server(lambda _: (200, ANSWER)) as (url, requests):
        team.provider(type="http", url=url + "/ask", api_key_env="MODEL")
        assert team.run().verdicts == {"one": "correct"}
    [request] = requests
    assert (request.path, json.loads(request.body)) == ("/ask", {"question": "one?", "attempt": 0})
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Authorization"] == f"Bearer {KEY}"


def test_jobs_ask_at_the_same_time(team):
    team.cases(a=case([]), b=case([]), c=case([]))
    all_asked = threading.Barrier(3, timeout=30)
    with http_server(lambda _: (all_asked.wait(), (200, ANSWER))[1]) as (url, _):
        team.provider(type="http", url=url)
        assert team.run("--jobs", "3").report["summary"]["passed"] == 3


def test_a_dropped_connection_and_a_busy_server_are_tried_again(team):
    replies = iter([None, (429, "later", {"Retry-After": "0.3"}), (200, ANSWER)])
    with http_server(lambda _: next(replies)) as (url, _):
        team.provider(type="http", url=url)
        found = team.run().cases["one"]
    assert found["passed"] and found["latency_s"] >= 0.3


@pytest.mark.parametrize("reply, tries, detail", [
    ((503, "busy", {"Retry-After": "0"}), 3, "HTTP 503: busy"),
    ((408, "slow", {"retry-after-ms": "1", "Retry-After": "60"}), 3, "HTTP 408: slow"),
    ((409, "locked", {"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}), 3, "HTTP 409: locked"),
    ((529, "overloaded", {"Retry-After": "0"}), 3, "HTTP 529: overloaded"),
    ((200, {"error": "no model is loaded"}), 1, "the reply is an error: no model is loaded"),
    ((404, "x" * 900), 1, "HTTP 404: " + "x" * 500),
    ((307, "moved", {"Location": "/elsewhere"}), 1, "HTTP 307: moved"),
    ((201, "made"), 1, "HTTP 201: made"),
    ((200, "<html>"), 1, "the reply is not valid JSON"),
], ids=["busy", "slow", "locked", "overloaded", "error", "missing", "redirect", "created", "html"])
def test_http_failures(team, reply, tries, detail):
    with http_server(lambda _: reply) as (url, requests):
        team.provider(type="http", url=url)
        assert (provider_error(team), len(requests)) == (detail, tries)


def test_a_server_that_is_not_there(team):
    team.provider(type="http", url=f"http://127.0.0.1:{free_port()}")
    assert "failed 3 times" in provider_error(team)


@pytest.mark.parametrize("chunk, pause, timeout, detail", [
    (b" " * 65536, 0, 60, "over the limit of 10000000 bytes"), (b" ", 0.02, 0.2, "timed out after 0.2 s"),
], ids=["flood", "trickle"])
def test_an_endless_reply_is_cut_off(team, chunk, pause, timeout, detail):
    def never_end(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            request.wfile.write(chunk)
            time.sleep(pause)

    with http_server(never_end) as (url, _):
        team.provider(type="http", url=url)
        assert detail in provider_error(team, "--provider-timeout", timeout)


def test_openai_request_and_usage(team):
    with http_server(lambda _: completion("Here:\n```sql\nSELECT 1\n```")) as (url, requests):
        use_chat(team, url, api_key_env=None)
        team.run()
        use_chat(team, url)
        found = team.run().cases["one"]
    assert [found[key] for key in ("verdict", "sql", "input_tokens", "output_tokens")] == ["correct", "SELECT 1", 7, 2]
    assert [request.headers["Authorization"] for request in requests] == [None, f"Bearer {KEY}"]
    assert requests[0].path == "/v1/chat/completions"
    assert json.loads(requests[0].body) == {"model": "m", "temperature": 0, "messages": [
        {"role": "system", "content": "Write SQL.\n"}, {"role": "user", "content": "one?"}]}


def test_an_azure_deployment_of_a_reasoning_model(team):
    team.environment["AZURE"] = KEY + "\n"
    with http_server(lambda _: (401, f"bad key {KEY}")) as (url, requests):
        use_chat(team, url, url=url + "/openai/deployments/d?api-version=2024-10-21", api_key_env=None,
                 temperature=None, headers={"api-key": "${AZURE}", "X-Team": "a ${AZURE} $b"})
        assert provider_error(team) == "HTTP 401: bad key [redacted]"
    [request] = requests
    assert request.path == "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert [request.headers[name] for name in ("api-key", "X-Team", "Authorization")] == [KEY, f"a {KEY} $b", None]
    assert "temperature" not in json.loads(request.body)


@pytest.mark.parametrize("settings, message", [
    ({"api_key_env": "EMPTY"}, "the variable EMPTY is empty or not set"),
    ({"type": "http", "api_key_env": "UNSET"}, "the variable UNSET is empty or not set"),
    ({"headers": {"api-key": "${EMPTY}"}}, "the variable EMPTY is empty or not set"),
    ({"headers": {"api-key": "${LINES}"}}, "LINES has a line break"),
    ({"headers": {"a": "b\nc: d"}}, "a: must be one line"),
    ({"headers": {"a b": "c"}}, "is not the name of a header"),
    ({"headers": {"authorization": "c"}}, "api_key_env sets this header too"),
    ({"temperature": 3}, "temperature: must be from 0 to 2"),
])
def test_a_mistake_in_a_key_or_header_sends_nothing(team, settings, message):
    team.environment |= {"EMPTY": " ", "LINES": "a\nb"}
    with http_server(lambda _: completion("SELECT 1")) as (url, requests):
        use_chat(team, url, **settings)
        assert message in team.setup_error() and not requests


def test_replay_needs_no_key(team):
    team.provider(api_key_env="UNSET", headers={"api-key": "${UNSET}"})
    assert team.run().verdicts == {"one": "correct"}


@pytest.mark.parametrize("body", [
    {"error": {"message": f"no credit for {KEY}", "code": 402}}, [{"error": {"message": f"no credit for {KEY}"}}],
    {"object": "error", "message": f"no credit for {KEY}"},
    {"choices": [{"message": {"content": "Sorry"}, "error": {"message": f"no credit for {KEY}"}}]},
])
def test_a_200_whose_body_is_an_error(team, body):
    with http_server(lambda _: (200, body)) as (url, _):
        use_chat(team, url)
        assert provider_error(team) == "the reply is an error: no credit for [redacted]"


def test_context_goes_to_the_provider_and_into_the_recordings_key(team):
    turns = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "SELECT 0"}]
    team.cases(plain=case([], question="q"), hint=case([], "SELECT 2", question="q", context="Two."),
               chat=case([], "SELECT 3", question="q", context=turns))
    answers = iter(["SELECT 1", "SELECT 2", "SELECT 3"])
    with http_server(lambda _: completion(next(answers))) as (url, requests):
        use_chat(team, url, temperature=0.5)
        team.run("--record")
    system, asked = {"role": "system", "content": "Write SQL.\n"}, {"role": "user", "content": "q"}
    assert [json.loads(request.body)["messages"] for request in requests] == [
        [system, asked], [{**system, "content": "Write SQL.\n\n\nTwo."}, asked], [system, *turns, asked]]
    assert json.loads(requests[0].body)["temperature"] == 0.5
    team.provider()
    assert set(team.run().verdicts.values()) == {"correct"}
    assert "same question" not in team.command("validate").stdout
    with http_server(lambda _: (200, ANSWER)) as (url, requests):
        team.provider(type="http", url=url)
        team.run()
    assert [json.loads(request.body).get("context") for request in requests] == [None, "Two.", turns]


def test_an_empty_reply_does_not_pass_a_refusal_case(team):
    team.cases(one=case(None, None))
    with http_server(lambda _: completion(" \n")) as (url, _):
        use_chat(team, url)
        assert "empty" in provider_error(team)


def test_the_key_is_hidden_before_an_error_is_cut(team):
    team.environment["MODEL"] = KEY
    with http_server(lambda _: (401, "x" * 490 + KEY)) as (url, _):
        use_chat(team, url)
        assert provider_error(team).endswith("x[redacted]")


def test_recordings_are_sorted_and_replay(team):
    team.cases(a=case("old", question="Combien à Paris\u00a0?"), b=case([], None), failing=case([]))
    kept = recording("another", "SELECT 9", version="v0")
    team.recordings.write_text(team.recordings.read_text() + json.dumps(kept, sort_keys=True))
    use_python(team, "question = json.load(sys.stdin)['question']\nassert question != 'failing?'\n"
               "print(json.dumps({'refused': True} if question == 'b?' else {'sql': ' SELECT 1'}))")
    live = team.run("--record", "--jobs", "3").verdicts
    entries = sorted([kept, recording("Combien à Paris\u00a0?", " SELECT 1"), recording("b?", None)],
                     key=lambda entry: entry["key"])
    expected = "".join(json.dumps(entry, sort_keys=True, ensure_ascii=False) + "\n" for entry in entries)
    assert team.recordings.read_text() == expected
    team.provider()
    assert team.run("--record").verdicts == live == {"a": "correct", "b": "refused", "failing": "provider_error"}
    assert team.recordings.read_text() == expected


def test_an_invalid_recorded_answer_names_its_line(team):
    team.recordings.write_text("\n" + json.dumps({**recording("one?", ""), "answer": {"refused": None}}))
    assert "recordings.jsonl:2: answer: " in provider_error(team)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_recording_keeps_every_earlier_answer(team, interrupt):
    team.cases(first=case([]), second=case("SELECT 2"))
    use_python(team, "if 'second' in sys.stdin.read():\n"
               "    open('pid.tmp', 'w').write(str(os.getpid())); os.rename('pid.tmp', 'pid'); time.sleep(600)\n"
               f"print('{json.dumps(ANSWER)}')")
    process = team.start("run", "--record")
    wait_until(Path(team.folder / "pid").exists)
    process.send_signal(interrupt)
    assert process.wait() == -interrupt
    wait_until(lambda: not is_running(int((team.folder / "pid").read_text())))
    team.provider()
    assert [entry["sql"] for entry in team.run().report["cases"]] == ["SELECT 1", "SELECT 2"]


def test_a_changed_prompt_under_the_same_version_warns(team):
    with http_server(lambda _: completion("SELECT 1")) as (url, _):
        use_chat(team, url)
        team.run("--record")
    team.provider(system_prompt_file="prompt.txt")
    (team.folder / "prompt.txt").write_bytes(b"Write SQL.\r\n")
    assert "prompt" not in team.run().stdout
    team.write("prompt.txt", "Write better SQL.\n")
    done = team.run()
    assert done.returncode == 0 and "warning: the prompt file prompt.txt has changed" in done.stdout
