name: clinic
profile: clinic
flags:
  send_anonymous_usage_stats: false
