# yaml-language-server: $schema=schema.json
#
# The defaults of Armada's executor (config/executor/config.yaml), for batch work that runs without Armada. They are
# much stricter than lastcall's own: any init container gets five minutes. An invalid image name needs no rule.
apiVersion: lastcall/v1
kind: Policy
profiles:
  - name: armada
    settings: { unschedulableGrace: 5m }
rules:
  - name: ImagePullRefused
    when:
      event: { message: Failed to pull image.*(failed to pull and unpack image|Error response from daemon) }
    for: 90s
    action: fail
    retryable: false
    hint: Check that the image exists, and that the pod may pull it.

  - name: RepeatedWarning
    when:
      event: { notMessage: nodes are available }
    for: 5m
    action: fail

  - name: ImagePullTimeout
    when:
      waiting: { reason: ErrImagePull|ImagePullBackOff }
    for: 15m
    action: fail

  # Keeps the next rule, and --image-pull-grace, off a pull for those 15 minutes.
  - name: ImagePullPending
    when:
      waiting: { reason: ErrImagePull|ImagePullBackOff }
    action: wait

  - name: NoUpdate
    when:
      finding: NotStarted
    for: 5m
    action: fail

  - name: StillWaiting
    when:
      waiting: {}
    for: 5m
    action: fail

  - name: InitTimeout
    when:
      running: { kind: init }
    for: 5m
    action: fail
    retryable: false
    hint: Init containers have five minutes. Move long work into a main container.
