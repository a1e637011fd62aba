import io
import zipfile
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures" / "transfer"


def sample(name):
    return (FIXTURES / name).read_bytes()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()
