paths:
  "**/*.yml":
    # GitHub has these, and actionlint 1.7.12 doesn't know them yet.
    ignore:
      - 'unexpected key "queue" for "concurrency" section'
      - 'property "workflow_(repository|sha)" is not defined in object type \{check_run_id'
