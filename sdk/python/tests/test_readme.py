import re
from pathlib import Path


def test_the_examples_run(model, command, python):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    client, *sdks = [python(it) for it in re.findall(r"```python\n(.*?)```", readme, re.DOTALL)]
    assert client == "Why is the total wrong? 2\n"
    assert sdks == ["Echo: Name a fruit\nEcho: And another\n"] * 2
    assert [it["turnCount"] for it in command("search", "fruit")["sessions"]] == [2, 2]
