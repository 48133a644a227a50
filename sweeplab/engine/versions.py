"""The library versions that can change a result or a stored chunk."""

LIBRARIES = ("sweeplab", "numpy", "scipy", "numba", "pandas", "xarray", "zarr")


def versions(libraries: tuple[str, ...] = LIBRARIES) -> dict[str, str]:
    """This runs on workers that may lack sweeplab, so it uses nothing outside itself."""
    import sys
    from importlib import metadata

    found = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for library in libraries:
        try:
            found[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            found[library] = "none"
    return found


def differences(here: dict[str, str], there: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {there.get(name)} instead of {version}"
        for name, version in here.items()
        if there.get(name) != version
    )
