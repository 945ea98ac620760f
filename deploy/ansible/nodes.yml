# Installs, starts and upgrades sharesd on the group hermes_nodes, and saves each node's token for 'hermes node add'.
# It needs no admin key. It takes the hermes-node package and cluster.token from the current folder, unless
# hermes_package and hermes_cluster_token are given.
- name: Set up Hermes nodes
  hosts: hermes_nodes
  become: true
  gather_facts: false
  # An upgrade or a new setting restarts the node, so the others must be up.
  serial: 1
  any_errors_fatal: true

  vars:
    state: /var/lib/sharesd
    package: /var/cache/hermes-node.deb
    listen_port: "{{ hermes_port | default(7400) }}"
    address: "{{ hermes_bind | default('0.0.0.0') }}"
    listen: "{{ '[%s]' % address if ':' in address else address }}:{{ listen_port }}"
    here: "{{ lookup('env', 'PWD') }}"
    source: "{{ hermes_package | default(lookup('fileglob', here ~ '/hermes-node_*.deb')) }}"
    token: "{{ hermes_cluster_token if hermes_cluster_token is defined else lookup('file', here ~ '/cluster.token') }}"
    is_monitored: "{{ groups.hermes_monitors | default([]) | length > 0 }}"
    usual_metrics: "{{ listen.rpartition(':')[0] ~ ':9740' if is_monitored else 'off' }}"

  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ [here, source] | path_join }}"
        dest: "{{ package }}"
        mode: "0644"

    - name: Install the package
      ansible.builtin.apt:
        deb: "{{ package }}"

    - name: Look for an identity
      ansible.builtin.stat:
        path: "{{ state }}/token"
      register: identity

    # A node that exists keeps its identity, and one of another cluster is an error.
    - name: Make the identity
      ansible.builtin.command:
        argv: [runuser, -u, sharesd, --, sharesd, init, --state, "{{ state }}", --listen, "{{ listen }}",
               --admin, "{{ token }}"]
      register: init
      changed_when: not identity.stat.exists

    - name: Configure the addresses
      ansible.builtin.lineinfile:
        path: "{{ state }}/sharesd.conf"
        regexp: '^\s*{{ item.key }}\s*='
        line: "{{ item.key }} = {{ item.value }}"
        validate: sharesd check --state {{ state }} --config %s
      with_dict:
        listen: "{{ listen }}"
        metrics: "{{ hermes_metrics | default(usual_metrics) }}"
      register: configuration

    # The service counts as started once the node listens.
    - name: Run the node, now and at boot
      ansible.builtin.systemd:
        name: sharesd
        enabled: true
        state: "{{ 'restarted' if configuration is changed else 'started' }}"

    - name: Save its token
      ansible.builtin.copy:
        content: "{{ init.stdout }}\n"
        dest: "{{ here }}/{{ inventory_hostname }}.token"
        mode: "0644"
      delegate_to: localhost
      become: false
