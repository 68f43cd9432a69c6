"""Installs the portable build's compilers in a folder. It needs no conda for their packages."""

import argparse
import asyncio
import tempfile
from pathlib import Path

import rattler

PACKAGES = Path(__file__).parent / "requirements/toolchain.conda"


async def install(prefix: Path, channel: str) -> None:
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        records = await rattler.solve(
            [channel],
            PACKAGES.read_text().splitlines(),
            gateway=rattler.Gateway(cache_dir=Path(downloads, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        cache = Path(downloads, "packages")
        await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--channel", default="conda-forge", help="its name, or a mirror's URL")
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    asyncio.run(install(prefix, arguments.channel))
    # This file makes gcc write the prefix into all that it links, as an rpath.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()
    (prefix / "installed").touch()


if __name__ == "__main__":
    main()
