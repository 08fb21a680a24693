from keysieve_spread import SpreadSelector

from keysieve.testing import check_plugin


def test_it_keeps_the_contract():
    check_plugin(SpreadSelector())
