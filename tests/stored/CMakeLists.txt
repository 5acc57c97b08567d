glassgpu_script_test(stored/files stored_test.py)
