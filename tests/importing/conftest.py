from tests.support.exports import importer  # noqa: F401
