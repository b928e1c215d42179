# One wave of rolling-maintenance.yml. Every host of the play runs it, and only the ready ones are patched.
- name: Wait for hosts that are ready
  run_once: true
  delegate_to: localhost
  become: false
  ansible.builtin.uri:
    url: "{{ fairweather_job }}"
    headers: "{{ fairweather_headers }}"
  register: progress
  # The server may be away for a while. A stuck job is waited for too, since room may appear.
  until: >-
    progress.status in [401, 403, 404] or (progress.status == 200 and
    (progress.json.ready | length > 0 or progress.json.state in ['paused', 'done', 'cancelled']))
  retries: "{{ (patience | default(3600) | int) // (poll | default(10) | int) }}"
  delay: "{{ poll | default(10) | int }}"

- name: Stop if the maintenance has
  when: progress.json.state in ['paused', 'cancelled']
  run_once: true
  ansible.builtin.fail:
    msg: "The maintenance is {{ progress.json.state }}. {{ progress.json.cause or '' }}"

- name: End once every host is patched
  when: progress.json.state == 'done'
  ansible.builtin.meta: end_play

- name: Patch
  when: fairweather_host in progress.json.ready
  ansible.builtin.include_tasks: "{{ patch_tasks }}"

- name: Report the host as patched
  when: fairweather_host in progress.json.ready
  delegate_to: localhost
  become: false
  ansible.builtin.uri:
    url: "{{ fairweather_job }}finished/"
    method: POST
    headers: "{{ fairweather_headers }}"
    body_format: json
    body:
      hosts: ["{{ fairweather_host }}"]
  register: finished
  until: finished.status > 0 and finished.status < 500 # it is safe to repeat
  retries: 30
  delay: "{{ poll | default(10) | int }}"
