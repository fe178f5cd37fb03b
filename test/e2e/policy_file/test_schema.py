"""The JSON Schema for editors agrees with the server and with the command."""

import json

import jsonschema
import pytest
import yaml

from harness.shop import PROJECT

from .test_commands import FILE

SCHEMA = json.loads((PROJECT / "docs/guard.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def test_it_knows_the_servers_keys_and_takes_their_defaults(shared_site):
    VALIDATOR.check_schema(SCHEMA)
    [(defaults,)] = shared_site.sql("SELECT copilot_guard.effective_policy('{}')")
    assert set(SCHEMA["definitions"]["policy"]["properties"]) == set(defaults)
    VALIDATOR.validate({"roles": {"llm": defaults}})
    shared_site.apply({"roles": {"llm": defaults}})
    assert yaml.safe_load(shared_site.export()) == {"roles": {"llm": {}}}


def test_the_manuals_example_fits_it():
    example = (PROJECT / "docs/policy-file.md").read_text().split("```")[1].removeprefix("yaml")
    VALIDATOR.validate(yaml.safe_load(example))


def test_it_takes_real_exports(site):
    site.unguard_all()
    VALIDATOR.validate(yaml.safe_load(site.export()))
    site.apply(FILE.replace("(VALUE)", "(VALUE)\n    mask_use: any") +
               "remembered: {old.t.c: {class: x}}\nreviewed: [public.customers.name]")
    exported = yaml.safe_load(site.export("--keep-reviewed", site.file))
    assert set(exported) == set(SCHEMA["properties"])
    VALIDATOR.validate(exported)


@pytest.mark.parametrize("text", [
    "role: {}", "roles: {llm: {maxrows: 1}}", "roles: {llm: {max_rows: 1.5}}", "roles: {llm: {max_memory_mb: 7}}",
    "roles: {llm: {mode: watch}}", "roles: {llm: {classes: {a: shown}}}", "roles: {llm: {readable: {a.b: all}}}",
    "roles: {llm: {deny_functions: md5}}", "schemas: {hr: allowed}", "relations: {hr.wages: {mask: VALUE}}",
    "columns: {hr.wages.id: {mask_use: any}}", "functions: {public.twice(int): restricted}",
])
def test_it_refuses_what_the_command_refuses(shared_site, text):
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
    assert shared_site.policy("plan", shared_site.write(text)).returncode == 2
