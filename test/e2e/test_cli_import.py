"""copilot-guard import, on files in the forms of sql-eval and BIRD."""

import json

import pytest
import yaml

from harness.gate import recording

CSV = '''\ufeffquestion,query,DB Name,query_category,instructions
"Who lives in ""Lyon""?","SELECT {id, concat(name, '')} FROM people WHERE city = 'Lyon' GROUP BY {};
  SELECT name FROM people WHERE city = ANY ('{Lyon,a;b}');",town,group_by,"Use
people.\u00a0é: #1"
,,,,
"Sort the" names,SELECT name FROM people ORDER BY lower(name),town,2024,
no,SELECT rank() OVER (ORDER BY id) FROM people,other,order_by
'''.replace("\n", "\r\n")
BIRD = [{"question_id": 7, "db_id": "town", "question": "How many?", "evidence": "many = count(*)",
         "SQL": "SELECT count(*) FROM people", "difficulty": "simple"},
        {"question_id": 7, "db_id": "town", "question": "One?", "evidence": "", "SQL": "SELECT '{1}'"}]


def imported(team, *arguments):
    done = team.call("import", *arguments)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["cases"]


def test_sql_eval(team):
    first, second, third = imported(team, team.write("set.csv", CSV))
    columns = ["id", "concat(name, '')", "id, concat(name, '')"]
    assert first == {
        "id": "set-1", "question": 'Who lives in "Lyon"?', "context": "Use\npeople.\u00a0é: #1",
        "gold": [f"SELECT {chosen} FROM people WHERE city = 'Lyon' GROUP BY {chosen}" for chosen in columns] +
                ["SELECT name FROM people WHERE city = ANY ('{Lyon,a;b}')"],
        "allow_extra_columns": True, "tags": ["town", "group_by"]}
    assert (second["question"], second["ordered"], second["tags"]) == ("Sort the names", True, ["town", "2024"])
    assert third["question"] == "no" and "ordered" not in third
    assert imported(team, "set.csv", "--database", "other") == [third]


def test_bird_as_an_array_or_as_lines(team):
    cases = imported(team, team.write("dev.json", json.dumps(BIRD, indent=2)))
    assert cases == [
        {"id": "bird-7", "question": "How many?", "context": "many = count(*)", "gold": "SELECT count(*) FROM people",
         "tags": ["town", "simple"]}, {"id": "bird-7-2", "question": "One?", "gold": "SELECT '{1}'", "tags": ["town"]}]
    assert imported(team, team.write("dev.jsonl", "".join(json.dumps(entry) + "\n" for entry in BIRD))) == cases


def test_imported_cases_run_and_overwrite_nothing(team):
    arguments = ["import", team.write("set.csv", CSV), team.write("dev.json", json.dumps(BIRD)), "-o", "cases.yaml"]
    assert "already exists" in team.call(*arguments).stderr
    (team.folder / "cases.yaml").unlink()
    assert team.call(*arguments).stdout == "wrote 5 cases to cases.yaml\n"
    team.recordings.write_text(json.dumps(recording("Sort the names", "SELECT id, name FROM people ORDER BY name")))
    assert team.run("--case", "set-2").verdicts == {"set-2": "correct"}
    team.provider(type="command", argv=["sh", "-c", """cat > asked; echo '{"sql": "SELECT 1 UNION SELECT 2"}'"""])
    assert team.run("--case", "set-1").verdicts == {"set-1": "correct"}
    assert json.loads((team.folder / "asked").read_text())["context"] == "Use\npeople.\u00a0é: #1"


@pytest.mark.parametrize("name, content, message", [
    ("a.csv", "question;query\na;b\n", "a.csv:1: the first row must name the columns"),
    ("a.csv", 'question,query\na,"b\n', "a.csv:2: a quote is not closed"),
    ("a.csv", "question,query\na,SELECT b, c\n", "a.csv:2: this row has 3 fields"),
    ("a.csv", "question,query\na,;\n", "a.csv:2: the question or the query is empty"),
    ("a.csv", "question,query\na,SELECT {}\n", "a.csv:2: the braces must hold"),
    ("a.csv", "", "holds no question"), ("a.json", "[{", "not valid JSON"), ("a.json", "[1]", "entry 1 needs"),
    ("a.json", '{\n"0": "SELECT 1"}', "a.json:1: expected a JSON array"), ("a.xlsx", "", "is neither"),
])
def test_a_mistake_names_its_place(team, name, content, message):
    done = team.call("import", team.write(name, content))
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
