"""The dashboard of any cube or study, as an app to adapt.

panel serve dashboards/explore.py --address 127.0.0.1 --show --args storage/quickstart
"""

import sys

from sweeplab import views

views.app(sys.argv[1] if len(sys.argv) > 1 else "storage/quickstart").servable("sweeplab")
