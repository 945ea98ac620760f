# Sets up the groups hermes_nodes, hermes_servers and hermes_monitors. It needs no admin key, and changes no site.
# Run it in the folder that has the packages and cluster.token. It leaves nodes.txt there, for 'hermes node add'.
- name: Prepare
  hosts: hermes_nodes:hermes_servers:hermes_monitors
  become: true
  gather_facts: false
  any_errors_fatal: true

  tasks:
    - name: Look for the packages
      ansible.builtin.assert:
        that: query('fileglob', lookup('env', 'PWD') ~ '/hermes-cli_*.deb') | length == 1
        fail_msg: Run this in a folder that has the packages of one release, as deploy/build-packages makes them.
        quiet: true
      run_once: true

    - name: Note how the other machines reach this one
      ansible.builtin.set_fact:
        hermes_host: "{{ '[%s]' % host if ':' in host else host }}"
      vars:
        host: "{{ hermes_address | default(ansible_host) }}"

    - name: Fetch the lists of Debian's packages
      ansible.builtin.apt:
        update_cache: true
        cache_valid_time: 3600
      changed_when: false

- name: Set up the nodes
  ansible.builtin.import_playbook: nodes.yml

- name: List the nodes
  hosts: hermes_nodes
  gather_facts: false

  tasks:
    - name: Write nodes.txt
      ansible.builtin.copy:
        content: |
          {% for name in ansible_play_hosts %}
          {% set node = hostvars[name] %}
          {{ name }} {{ node.hermes_host }}:{{ node.hermes_port | default(7400) }} {{ node.init.stdout }}
          {% endfor %}
        dest: "{{ lookup('env', 'PWD') }}/nodes.txt"
        mode: "0644"
      delegate_to: localhost
      run_once: true

- name: Set up the servers and the monitors
  hosts: hermes_servers:hermes_monitors
  become: true
  gather_facts: false

  vars:
    is_server: "{{ 'hermes_servers' in group_names }}"
    is_monitor: "{{ 'hermes_monitors' in group_names }}"
    ours: >-
      {{ ['hermes-cli'] + (['hermes-provider'] if is_server else [])
         + (['libnginx-mod-hermes'] if is_server and nginx.stat.exists else []) }}
    theirs: >-
      {{ (['prometheus'] if is_monitor else [])
         + (['prometheus-node-exporter'] if is_server and groups.hermes_monitors | default([]) else []) }}
    prometheus: /etc/prometheus/prometheus.yml

  tasks:
    - name: Look for nginx
      ansible.builtin.stat:
        path: /usr/sbin/nginx
        get_checksum: false
      register: nginx
      when: is_server

    - name: Copy the packages
      ansible.builtin.copy:
        src: "{{ lookup('fileglob', lookup('env', 'PWD') ~ '/' ~ item ~ '_*.deb') }}"
        dest: /var/cache/{{ item }}.deb
        mode: "0644"
      loop: "{{ ours }}"

    # Together, since each depends on the very version of the others.
    - name: Install them
      ansible.builtin.command:
        argv: >-
          {{ ['apt-get', 'install', '--yes', '--no-install-recommends', '-oDPkg::Lock::Timeout=120',
              '-oDPkg::Options::=--force-confold'] + theirs
             + ['/var/cache/'] | product(ours, ['.deb']) | map('join') | list }}
      environment:
        DEBIAN_FRONTEND: noninteractive
        LC_ALL: C
      register: apt
      changed_when: "'Setting up' in apt.stdout"

    - name: Give Prometheus the rules and the targets
      ansible.builtin.blockinfile:
        path: "{{ prometheus }}"
        insertafter: "^{{ item.key }}:"
        marker: "  # {mark} Hermes's {{ item.key }}"
        block: "{{ item.value | to_nice_yaml(indent=2) | indent(2, first=true) }}"
        validate: promtool check config %s
      loop: "{{ sections | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      vars:
        servers: "{{ groups.hermes_servers | default([]) }}"
        reached_at: "{{ dict(groups.all | zip(groups.all | map('extract', hostvars, 'hermes_host'))) }}"
        sections:
          rule_files: [/usr/share/hermes/prometheus/alerts.yml]
          scrape_configs:
            - job_name: sharesd
              static_configs:
                - targets: "{{ groups.hermes_nodes | map('extract', reached_at) | product([':9740']) | map('join') }}"
            - job_name: hermes-servers
              static_configs:
                - targets: "{{ servers | map('extract', reached_at) | product([':9100']) | map('join') }}"
                  labels: {hermes: server}
      register: configuration
      when: is_monitor

    - name: Run Prometheus and its exporter, now and at boot
      ansible.builtin.systemd:
        name: "{{ item }}"
        enabled: true
        state: "{{ 'reloaded' if item == 'prometheus' and is_new else 'started' }}"
      loop: "{{ theirs }}"
      vars:
        is_new: "{{ configuration is changed or apt is changed }}"
