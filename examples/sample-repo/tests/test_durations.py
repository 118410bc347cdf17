import unittest

from durations import to_seconds


class ToSeconds(unittest.TestCase):
    def test_each_unit(self):
        self.assertEqual([to_seconds(text) for text in ("45s", "10m", "2h")], [45, 600, 7200])

    def test_nonsense_is_refused(self):
        with self.assertRaises(ValueError):
            to_seconds("soon")
