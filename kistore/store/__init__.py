"""The `Store`: each command of the command line is one of its methods.

A method imports what it needs when it is called, so that no command pays for another's modules.
That goes for result types too: defining a dataclass takes a millisecond.
"""

from kistore.arguments import checking_arguments
from kistore.store.adding import Adding
from kistore.store.checking import Checking
from kistore.store.claiming import Claiming
from kistore.store.comparing import Comparing
from kistore.store.guarding import Guarding
from kistore.store.publishing import Publishing
from kistore.store.reading import Reading
from kistore.store.searching import Searching
from kistore.store.sharing import Sharing
from kistore.store.trusting import Trusting


@checking_arguments
class Store(
    Adding,
    Checking,
    Claiming,
    Comparing,
    Guarding,
    Publishing,
    Reading,
    Searching,
    Sharing,
    Trusting,
):
    """The store at or above `path`; else at $KISTORE_DIR; else at or above the current folder.

    `warn` gets what a user should know but that stops nothing, and `progress` follows long work.
    A Store holds nothing open, sees new commits at once, and may be shared between threads.
    """
