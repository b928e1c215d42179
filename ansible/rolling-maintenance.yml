# Patches hosts a few at a time, each only once Fairweather has emptied it. See docs/maintenance.md.
#
#   FAIRWEATHER_TOKEN=... ansible-playbook -i inventory rolling-maintenance.yml \
#       -e fairweather_url=https://fairweather.example.com -e fairweather_cluster=east -e patch_tasks=$PWD/patch.yml
- name: Patch Storm's supervisors in turn
  hosts: "{{ target | default('supervisors') }}"
  gather_facts: false
  any_errors_fatal: true # a host that fails stays closed, and no further host is taken out
  vars:
    fairweather_headers:
      Authorization: "Bearer {{ lookup('ansible.builtin.env', 'FAIRWEATHER_TOKEN') }}"
  tasks:
    - name: Check the variables, before any worker moves
      run_once: true
      ansible.builtin.assert:
        that:
          - patch_tasks is defined and patch_tasks is abs and patch_tasks is file
          - not ansible_check_mode
        fail_msg: Set patch_tasks to the absolute path of the tasks that patch one host, and leave out --check.
        quiet: true

    - name: Note the name under which Storm knows each host
      ansible.builtin.set_fact:
        fairweather_host: "{{ storm_host | default(inventory_hostname) }}"

    - name: Start the maintenance
      when: maintenance_url is not defined
      run_once: true
      delegate_to: localhost
      become: false
      ansible.builtin.uri:
        url: "{{ fairweather_url }}/api/v1/clusters/{{ fairweather_cluster }}/maintenances/"
        method: POST
        headers: "{{ fairweather_headers }}"
        body_format: json
        body: >-
          {{ {'hosts': ansible_play_hosts | map('extract', hostvars, 'fairweather_host') | list,
              'max_hosts': max_hosts | default(1) | int,
              'max_restarting': max_restarting | default(0.1) | float,
              'reason': reason | default('Patching with Ansible')} }}
        status_code: 201
      register: started

    - name: Note its address
      ansible.builtin.set_fact:
        fairweather_job: "{{ maintenance_url if maintenance_url is defined else started.json.url }}"

    - name: Say how to go on after a failure
      run_once: true
      ansible.builtin.debug:
        msg: "-e maintenance_url={{ fairweather_job }}"

    # Ansible has no open-ended loop. There are at most as many waves as hosts, and the last ends the play.
    - name: Patch wave after wave
      ansible.builtin.include_tasks: wave.yml
      loop: "{{ range(ansible_play_hosts_all | length + 1) | list }}"
      loop_control:
        loop_var: fairweather_wave

    - name: Fail if the maintenance is still not done
      run_once: true
      ansible.builtin.fail:
        msg: The maintenance has hosts that this play lacks.
