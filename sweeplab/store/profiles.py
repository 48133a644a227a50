"""Credentials from `AWS_PROFILE` and `~/.aws`, which obstore reads through boto3."""

import os
from typing import Any

from sweeplab.errors import StoreError

_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}


def profile_options() -> dict[str, Any]:
    """Arguments for `S3Store`. Keys in the environment come first, as in AWS's own tools."""
    files = (os.path.expanduser(os.environ.get(name, path)) for name, path in _FILES.items())
    is_configured = "AWS_PROFILE" in os.environ or any(map(os.path.exists, files))
    if not is_configured or {"AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE"} & os.environ.keys():
        return {}
    import boto3
    import botocore.exceptions
    import botocore.session
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = botocore.session.Session()
        provider = Boto3CredentialProvider(boto3.Session(botocore_session=session))
        endpoint = session.get_scoped_config().get("endpoint_url")
    except (botocore.exceptions.BotoCoreError, ValueError) as error:
        # Its text may quote a line of the credentials file.
        raise StoreError(
            f"The AWS profile {os.environ.get('AWS_PROFILE', 'default')!r} gives no credentials "
            f"({type(error).__name__}). Check AWS_PROFILE and the files in ~/.aws."
        ) from None
    if "AWS_REGION" in os.environ:
        provider.config.pop("region", None)
    is_set = any(name.startswith("AWS_ENDPOINT") for name in os.environ)
    return {"credential_provider": provider} | (
        {"endpoint": endpoint} if endpoint and not is_set else {}
    )
