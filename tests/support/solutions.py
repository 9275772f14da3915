"""Right answers to the homework notebook, for the tests to fill in and to mutate."""


def my_rule(q, state, action, reward, next_state, terminated, alpha, gamma):
    future = 0 if terminated else max(q[next_state])
    return q[state, action] + alpha * (reward + gamma * future - q[state, action])


def my_sarsa(q, state, action, reward, next_state, terminated, alpha, gamma, next_action):
    target = reward
    if not terminated:
        target += gamma * q[next_state, next_action]
    q[state, action] = (1 - alpha) * q[state, action] + alpha * target


def my_expected_sarsa(q, state, action, reward, next_state, terminated, alpha, gamma, epsilon):
    future = (1 - epsilon) * max(q[next_state]) + epsilon * sum(q[next_state]) / 4
    return q[state, action] + alpha * (reward + gamma * future * (1 - terminated) - q[state, action])


def my_td(v, state, reward, next_state, terminated, alpha, gamma):
    future = 0 if terminated else v[next_state]
    return v[state] + alpha * (reward + gamma * future - v[state])


def my_backup(v, state, P, gamma):
    values = []
    for action in range(4):
        value = 0
        for chance, next_state, reward, terminated in P[state][action]:
            value += chance * (reward + gamma * (0 if terminated else v[next_state]))
        values.append(value)
    return max(values)
