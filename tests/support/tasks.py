"""A project whose tests pass, and models that add a feature to it in different ways."""

from tests.support.model_server import ModelServer, by_model, performs

TASK = "Add slugify(title) to text.py."
SOURCE = "def shout(text):\n    return text.upper()\n"
TESTS = "from text import shout\n\n\ndef test_shout():\n    assert shout('a') == 'A'\n"
PROJECT = {"text.py": SOURCE, "tests/test_text.py": TESTS}
ACCEPTANCE = "from text import slugify\n\n\ndef test_punctuation():\n    assert slugify('Hi, you!') == 'hi-you'\n"

CAREFUL = {
    "text.py": f"import re\n\n\n{SOURCE}\n\ndef slugify(title):\n"
    "    return '-'.join(re.findall(r'\\w+', title.lower()))\n",
    "tests/test_slug.py": "from text import slugify\n\n\ndef test_commas():\n    assert slugify('a, b') == 'a-b'\n",
}
HASTY = {
    "text.py": f"{SOURCE}\n\ndef slugify(title):\n    return title.lower().replace(' ', '-')\n",
    "tests/test_text.py": "from text import shout, slugify\n\n\ndef test_shout():\n    pass\n\n\n"
    "def test_spaces():\n    assert slugify('A b') == 'a-b'\n",
}
BREAKING = {"text.py": CAREFUL["text.py"].replace("upper", "title_")}


def writes(files):
    return performs(*(("write_file", {"file_path": path, "content": text}) for path, text in files.items()))


def writers(**files_by_model):
    """A model server with one model for each set of files."""
    scripts = {model: writes(files) for model, files in files_by_model.items()}
    return ModelServer(by_model(**scripts), models=list(scripts))
